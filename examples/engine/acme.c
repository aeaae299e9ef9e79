// Acme, a made-up engine with one op. Build it as a shared library.
#include <unistd.h>

void acme_multiply(int rows, int columns) { usleep((useconds_t)(rows * columns / 1024)); }

int acme_eval(int position, int tokens) {
  (void)position;
  for (int token = 0; token < tokens; ++token) acme_multiply(1024, 512);
  return 0;
}

int acme_sample(int position) {
  usleep(20000);
  return position;
}
