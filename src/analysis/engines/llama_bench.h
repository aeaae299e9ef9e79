// llama.cpp's benchmarks neither announce their warm-up nor sample, so their batches alone don't
// say what they are: a generation test has no prompt, and its first token looks like a prompt of
// one.
//
// Each test of `llama-bench` makes a context of exactly its length, clears the memory, warms up,
// and clears it again before every repetition. The command line says which tests have that length.
// `llama-batched-bench` has one context. Its first batch is the warm-up, each test starts by
// clearing the memory, and it generates in batches of one token a sequence.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/classifier/batch.h"

namespace lmprof::analysis::llama_cpp {

// Of one context. Outside these programs it knows nothing.
class BenchPlan {
 public:
  // How many tests have run, by process and length.
  using Turns = std::map<std::pair<std::int32_t, std::int64_t>, std::size_t>;

  // Takes the context's properties.
  void add(const std::string& key, const std::string& text, std::int64_t number);
  void on_memory_cleared() { ++clears_; }
  // Gives whether the batch begins a further test in this context.
  bool begin_batch(std::int32_t process, Turns& turns);
  std::uint64_t test_in_context() const { return test_; }
  // Nothing where no test fits.
  std::optional<TokenKind> kind_of(const trace::PhaseBegin& batch,
                                   const trace::SequenceTokens& part) const;

 private:
  struct Layout {
    std::int64_t depth;
    std::int64_t prompt;
  };

  void find_layouts();

  std::string tool_;
  std::map<std::string, std::string> lists_ = {
      {"depths", "0"}, {"prompts", "512"}, {"generations", "128"}};
  std::int64_t length_ = 0;
  std::int64_t batch_size_ = 0;
  std::vector<Layout> layouts_;
  std::size_t earlier_tests_ = 0;  // of this length
  std::uint64_t batches_ = 0;
  std::uint64_t clears_ = 0;
  std::uint64_t clears_at_last_batch_ = 0;
  std::uint64_t test_ = 0;
};

}  // namespace lmprof::analysis::llama_cpp
