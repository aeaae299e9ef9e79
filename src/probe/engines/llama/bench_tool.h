// llama-bench neither announces its warm-up nor samples, so its calls alone don't say what they
// are. Each of its tests makes a context, clears the memory, warms up, and clears it again before
// every repetition.
#pragma once

#include <cstdint>
#include <span>

#include "probe/engines/llama/sequences.h"

namespace lmprof::probe::llama {

class BenchTest {
 public:
  BenchTest() = default;
  // The size asked for is the test's depth, prompt and generated tokens together. Outside
  // llama-bench the result changes nothing.
  explicit BenchTest(std::uint32_t requested_context_size);

  void on_memory_cleared() {
    ++clears_;
    at_start_ = true;
  }
  bool is_warming_up() const { return is_bench_ && clears_ == 1; }
  // A generation test has no prompt, so its first token looks like a prompt of one token.
  void correct(std::span<Slice> slices, std::uint32_t batch_size);

 private:
  bool is_bench_ = false;
  bool has_one_token_prompts_ = false;
  bool has_one_token_prompts_before_generation_ = false;
  bool at_start_ = false;
  std::uint32_t length_ = 0;
  std::uint32_t clears_ = 0;
};

}  // namespace lmprof::probe::llama
