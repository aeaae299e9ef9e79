// lmprof-calibration: generates 160 tokens with the engine in engine.h, for `lmprof validate`.
#include <array>

#include "calibration/engine.h"

int main() {
  using namespace lmprof::calibration;
  constexpr int kTokens = 160;
  const std::array<Token, 16> prompt = {1, 2, 3};
  Engine* engine = calibration_start();
  llama_decode(engine, {prompt.size(), prompt.data()});
  for (int made = 0; made < kTokens; ++made) {
    const Token token = llama_sampler_sample(engine, engine, -1);
    llama_decode(engine, {1, &token});
  }
  calibration_print_counters(engine);
}
