// short_lives threads|processes COUNT, under `lmprof record`. Starts so many one after another,
// each of which marks a range and ends. Prints the recorder's own memory in kB, which leaves
// out the rings, after a third of them and after all.
#include <lmprof/lmprof.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <string>
#include <string_view>
#include <thread>

namespace {

void work() { const lmprof::Range range("work"); }

void print_recorders_memory() {
  std::ifstream status("/proc/" + std::to_string(getppid()) + "/status");
  std::string word;
  while (status >> word && word != "RssAnon:") continue;
  status >> word;
  std::cout << word << '\n' << std::flush;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 3) return 2;
  const int count = std::stoi(argv[2]);
  for (int done = 1; done <= count; ++done) {
    if (std::string_view(argv[1]) == "threads") {
      std::thread(work).join();
    } else if (const pid_t child = fork(); child == 0) {
      work();
      _exit(0);
    } else {
      waitpid(child, nullptr, 0);
      usleep(500);  // a process keeps its ring until the recorder's next round
    }
    if (done == count / 3 || done == count) print_recorders_memory();
  }
}
