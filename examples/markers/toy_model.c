// A toy model that records itself: run it, then `lmprof report toy_model.lmtrace`.
#include <lmprof/lmprof.h>
#include <stdio.h>

enum { kLayers = 4, kWidth = 256, kPromptTokens = 12, kNewTokens = 20 };

static float weights[kWidth][kWidth];
static float state[kWidth];

static void evaluate(int tokens) {
  for (int layer = 0; layer < kLayers; ++layer) {
    lmprof_marker kernel = lmprof_kernel_begin("projection", "MUL_MAT", layer);
    for (int row = 0; row < tokens * kWidth; ++row) {
      float sum = 1;
      for (int column = 0; column < kWidth; ++column)
        sum += weights[row % kWidth][column] * state[column];
      state[row % kWidth] = sum;
    }
    lmprof_end(&kernel);
  }
}

int main(void) {
  const char* failure = lmprof_start("toy_model.lmtrace");
  if (failure != NULL) fprintf(stderr, "Not recording: %s\n", failure);
  for (int place = 0; place < kWidth; ++place) weights[place][place] = 0.5F;

  lmprof_marker answer = lmprof_range_begin("answer");
  lmprof_marker prefill = lmprof_phase_begin("prefill");
  evaluate(kPromptTokens);
  lmprof_phase_end(&prefill, kPromptTokens);
  for (int token = 1; token <= kNewTokens; ++token) {
    lmprof_marker decode = lmprof_phase_begin("decode");
    evaluate(1);
    lmprof_phase_end(&decode, 1);
    lmprof_counter("cache", kPromptTokens + token, "tokens");
  }
  lmprof_end(&answer);

  printf("%.1f\n", state[0]);
  return lmprof_stop() != NULL;
}
