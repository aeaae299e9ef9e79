// A program on Acme: a prompt of five tokens, and an answer of nine.
int acme_eval(int position, int tokens);
int acme_sample(int position);

int main(void) {
  acme_eval(0, 5);
  acme_sample(5);
  for (int position = 5; position < 13; ++position) {
    acme_eval(position, 1);
    acme_sample(position + 1);
  }
  return 0;
}
