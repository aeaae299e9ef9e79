// Works out whether each batch of a llama.cpp benchmark is warm-up, prompt or generation. The
// benchmarks neither announce their warm-up nor sample, so the batches alone don't show it: a
// generation test has no prompt, and its first token looks like a one-token prompt.
//
// Each test of `llama-bench` makes a context of exactly its length, clears the memory, warms up,
// and clears it again before every repetition. The command line says which tests have that length.
// `llama-batched-bench` has one context. Its first batch is the warm-up, each test starts by
// clearing the memory, and it generates in batches of one token a sequence.
#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "engines/llama/parts.h"
#include "facts/facts.h"

namespace lmprof::engines::llama {
namespace {

// Expands a list such as "1,16,64", in which an item may be a range: "1-4", "0-512+128" or
// "1-64*2".
std::vector<std::int64_t> numbers_in(const std::string& list, std::int64_t largest) {
  constexpr std::size_t kMaxNumbers = 4096;
  std::vector<std::int64_t> numbers;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) {
    std::istringstream range(item);
    std::int32_t first = 0;
    range >> first;
    std::int32_t last = first;
    std::int32_t step = 1;
    char sign = 0;
    if (range >> sign >> last) range >> sign >> step;
    for (std::int64_t value = first; value >= 0 && value <= std::min<std::int64_t>(last, largest) &&
                                     numbers.size() < kMaxNumbers;) {
      numbers.push_back(value);
      const std::int64_t next = sign == '*' ? value * step : value + step;
      value = next > value ? next : -1;
    }
  }
  return numbers;
}

class BenchPlan : public BenchmarkPlan {
 public:
  void add(const std::string& key, const std::string& text, std::int64_t number) override;
  void on_memory_cleared() override { ++clears_; }
  bool begin_batch(std::int32_t process, Turns& turns) override;
  std::optional<TokenKind> kind_of(const trace::PhaseBegin& batch,
                                   const trace::SequenceTokens& part) const override;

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
};

void BenchPlan::add(const std::string& key, const std::string& text, std::int64_t number) {
  constexpr std::string_view kGroup = "bench.";
  if (key == facts::kRequestedContextSize) length_ = number;
  if (key == facts::kBatchSize) batch_size_ = number;
  if (key.starts_with(kGroup))
    (key == facts::kBenchTool ? tool_ : lists_[key.substr(kGroup.size())]) = text;
}

// Finds the tests that have this context's length, in the order in which llama-bench runs them.
void BenchPlan::find_layouts() {
  const auto set_of = [&](const char* list) {
    const std::vector<std::int64_t> numbers = numbers_in(lists_[list], length_);
    return std::set(numbers.begin(), numbers.end());
  };
  const std::set<std::int64_t> prompts = set_of("prompts");
  const std::set<std::int64_t> generations = set_of("generations");
  const std::vector<std::int64_t> pairs = numbers_in(lists_["pairs"], INT32_MAX);
  std::multimap<std::int64_t, std::int64_t> prompts_by_length;
  for (std::size_t place = 0; place + 1 < pairs.size(); place += 2)
    prompts_by_length.emplace(pairs[place] + pairs[place + 1], pairs[place]);
  constexpr std::size_t kMaxLayouts = 16;
  for (const std::int64_t depth : numbers_in(lists_["depths"], length_ - 1)) {
    const std::int64_t rest = length_ - depth;
    if (prompts.contains(rest)) layouts_.push_back({depth, rest});
    if (generations.contains(rest)) layouts_.push_back({depth, 0});
    const auto [first, last] = prompts_by_length.equal_range(rest);
    for (auto pair = first; pair != last && layouts_.size() < kMaxLayouts; ++pair)
      layouts_.push_back({depth, pair->second});
    if (layouts_.size() >= kMaxLayouts) return;
  }
}

bool BenchPlan::begin_batch(std::int32_t process, Turns& turns) {
  if (batches_++ == 0 && tool_ == "bench" && length_ > 0) {
    find_layouts();
    earlier_tests_ = turns[{process, length_}]++;
  }
  // The warm-up counts as part of the first test, so the second batch begins no further test.
  return std::exchange(clears_at_last_batch_, clears_) != clears_ && batches_ > 2 &&
         tool_ == "batched-bench";
}

std::optional<TokenKind> BenchPlan::kind_of(const trace::PhaseBegin& batch,
                                            const trace::SequenceTokens& part) const {
  using enum TokenKind;
  if (tool_ == "batched-bench") {
    if (batches_ == 1) return kWarmUp;
    const auto has_one = [](const trace::SequenceTokens& each) { return each.tokens == 1; };
    return part.depth > 0 && std::ranges::all_of(batch.sequences, has_one) ? kGeneration : kPrompt;
  }
  if (tool_ != "bench") return std::nullopt;
  if (clears_ == 1) return kWarmUp;
  // If several layouts fit, prefer the one that follows the earlier tests of this length.
  for (std::size_t turn = earlier_tests_; turn < earlier_tests_ + layouts_.size(); ++turn) {
    const Layout& layout = layouts_[turn % layouts_.size()];
    const std::int64_t prompt_end = layout.depth + layout.prompt;
    const TokenKind kind = part.depth < layout.depth ? kContextFill
                           : part.depth < prompt_end ? kPrompt
                                                     : kGeneration;
    const std::int64_t left = kind == kContextFill ? layout.depth - part.depth
                              : kind == kPrompt    ? prompt_end - part.depth
                                                   : 1;
    if (part.tokens == left || (part.tokens < left && (part.tokens > 1 || batch_size_ == 1)))
      return kind;
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<BenchmarkPlan> make_benchmark_plan() { return std::make_unique<BenchPlan>(); }

}  // namespace lmprof::engines::llama
