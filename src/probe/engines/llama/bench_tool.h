// llama-bench neither announces its warm-up nor samples, so its calls alone don't say what they
// are: a generation test has no prompt, and its first token looks like a prompt of one token. Each
// test makes a context of exactly its length, clears the memory, warms up, and clears it again
// before every repetition. The command line says which tests have that length.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "probe/engines/llama/sequences.h"

namespace lmprof::probe::llama {

class BenchTest {
 public:
  enum class Part { kWarmup, kDepthFill, kPrompt, kGeneration };

  // Outside llama-bench, a default one is left: it knows nothing.
  static BenchTest of_this_process(std::uint32_t requested_context_size);

  BenchTest() = default;
  // `arguments` are the command's words, each ended by a zero byte.
  BenchTest(std::string_view arguments, std::int64_t length);

  void on_memory_cleared() { ++clears_; }
  // Nothing where the tests of this length disagree.
  std::optional<Part> part_of(const Slice& slice, std::uint32_t batch_size) const;

 private:
  struct Layout {
    std::int64_t depth;
    std::int64_t prompt;
  };

  bool is_bench_ = false;
  std::uint32_t clears_ = 0;
  std::array<Layout, 16> layouts_{};
  std::size_t layout_count_ = 0;
};

}  // namespace lmprof::probe::llama
