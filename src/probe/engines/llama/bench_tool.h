// llama-bench neither announces its warm-up nor samples, so its calls alone don't say what they
// are: a generation test has no prompt, and its first token looks like a prompt of one token. Each
// test makes a context of exactly its length, clears the memory, warms up, and clears it again
// before every repetition. The command line says which tests have that length.
//
// llama-batched-bench doesn't sample either. Its first batch is the warm-up, and it generates in
// batches of one token a sequence.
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

  struct BatchFacts {
    std::uint32_t largest_size;  // that the context takes
    bool is_first;
    bool has_one_token_each;
  };

  // Outside llama-bench, a default one is left: it knows nothing.
  static BenchTest of_this_process(std::uint32_t requested_context_size);

  BenchTest() = default;
  // `arguments` are the command's words, each ended by a zero byte.
  // `earlier` tests of this length have run.
  BenchTest(std::string_view arguments, std::int64_t length, std::size_t earlier = 0);

  void on_memory_cleared() { ++clears_; }
  // Nothing outside these tools, or where no test fits.
  std::optional<Part> part_of(const Slice& slice, const BatchFacts& batch) const;

 private:
  struct Layout {
    std::int64_t depth;
    std::int64_t prompt;
  };

  enum class Tool { kOther, kBench, kBatchedBench };

  Tool tool_ = Tool::kOther;
  std::size_t earlier_ = 0;
  std::uint32_t clears_ = 0;
  std::array<Layout, 16> layouts_{};
  std::size_t layout_count_ = 0;
};

}  // namespace lmprof::probe::llama
