#include "probe/engines/llama/bench_tool.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "probe/engines/command_line.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/numbers.h"

namespace lmprof::probe::llama {
namespace {

// Calls visit(value) for each time that one of the two flags is given, or else with `fallback`.
template <class Visit>
void for_each_value(std::string_view arguments, std::string_view flag, std::string_view long_flag,
                    const char* fallback, Visit visit) {
  bool given = false;
  for (const char* next = arguments.data(); next < arguments.data() + arguments.size();) {
    const std::string_view word = next;
    next += word.size() + 1;
    const bool is_long_flag = std::equal(
        word.begin(), word.end(), long_flag.begin(), long_flag.end(),
        [](char given_as, char wanted) { return (given_as == '_' ? '-' : given_as) == wanted; });
    if ((word != flag && !is_long_flag) || next >= arguments.data() + arguments.size()) continue;
    given = true;
    visit(next);
  }
  if (!given && fallback != nullptr) visit(fallback);
}

// A list such as "1,16,64", in which an item may be a range: "1-4", "0-512+128" or "1-64*2".
template <class Visit>
void for_each_number(const char* list, std::int64_t largest, Visit visit) {
  const char* rest = nullptr;
  for (const char* item = list;; item = rest + 1) {
    const std::int64_t first = read_number<std::int64_t>(item, &rest);
    const std::int64_t last = *rest == '-' ? read_number<std::int64_t>(rest + 1, &rest) : first;
    const char kind = *rest;
    const std::int64_t step =
        kind == '+' || kind == '*' ? read_number<std::int64_t>(rest + 1, &rest) : 1;
    for (std::int64_t value = first; value >= 0 && value <= std::min(last, largest);) {
      visit(value);
      if (step < 1 || step > largest) break;
      const std::int64_t next = kind == '*' ? value * step : value + step;
      if (next <= value) break;
      value = next;
    }
    if (*rest != ',') return;
  }
}

// The tool runs its tests one after the other.
std::size_t count_test_of_length(std::uint32_t length) {
  struct Count {
    std::uint32_t length;
    std::uint32_t tests;
  };
  static constinit std::array<Count, 1024> counts{};
  for (Count& count : counts) {
    if (count.tests != 0 && count.length != length) continue;
    count.length = length;
    return count.tests++;
  }
  return 0;
}

}  // namespace

BenchTest BenchTest::of_this_process(std::uint32_t requested_context_size) {
  const std::string_view program = program_invocation_short_name;
  if (!program.starts_with("llama-bench")) {
    BenchTest test;
    if (program.starts_with("llama-batched-bench")) test.tool_ = Tool::kBatchedBench;
    return test;
  }
  const KeepErrno keep_errno;
  return {CommandLine().words(), requested_context_size,
          count_test_of_length(requested_context_size)};
}

BenchTest::BenchTest(std::string_view arguments, std::int64_t length, std::size_t earlier)
    : tool_(Tool::kBench), earlier_(earlier) {
  const auto numbers = [&](std::string_view flag, std::string_view long_flag, const char* fallback,
                           auto visit) {
    for_each_value(arguments, flag, long_flag, fallback,
                   [&](const char* list) { for_each_number(list, length, visit); });
  };
  numbers("-d", "--n-depth", "0", [&](std::int64_t depth) {
    const auto consider = [&](std::int64_t prompt, std::int64_t generated) {
      if (prompt + generated > 0 && depth + prompt + generated == length &&
          layout_count_ < layouts_.size()) {
        layouts_[layout_count_++] = {depth, prompt};
      }
    };
    numbers("-p", "--n-prompt", "512", [&](std::int64_t prompt) { consider(prompt, 0); });
    numbers("-n", "--n-gen", "128", [&](std::int64_t generated) { consider(0, generated); });
    for_each_value(arguments, "-pg", "-pg", nullptr, [&](const char* pair) {
      const char* rest = nullptr;
      const std::int64_t prompt = read_number<std::int64_t>(pair, &rest);
      if (*rest == ',') consider(prompt, read_number<std::int64_t>(rest + 1));
    });
  });
}

std::optional<BenchTest::Part> BenchTest::part_of(const Slice& slice,
                                                  const BatchFacts& batch) const {
  if (tool_ == Tool::kOther) return std::nullopt;
  if (tool_ == Tool::kBatchedBench) {
    if (batch.is_first) return Part::kWarmup;
    return batch.has_one_token_each && slice.position > 0 ? Part::kGeneration : Part::kPrompt;
  }
  if (clears_ == 1) return Part::kWarmup;
  // Where several fit, it is the one whose turn it is.
  for (std::size_t turn = earlier_; turn < earlier_ + layout_count_; ++turn) {
    const Layout& layout = layouts_[turn % layout_count_];
    const std::int64_t prompt_end = layout.depth + layout.prompt;
    const Part part = slice.position < layout.depth ? Part::kDepthFill
                      : slice.position < prompt_end ? Part::kPrompt
                                                    : Part::kGeneration;
    const std::int64_t left = part == Part::kDepthFill ? layout.depth - slice.position
                              : part == Part::kPrompt  ? prompt_end - slice.position
                                                       : 1;
    const bool could_be = slice.tokens == left ||
                          (slice.tokens < left && (slice.tokens > 1 || batch.largest_size == 1));
    if (could_be) return part;
  }
  return std::nullopt;
}

}  // namespace lmprof::probe::llama
