// What --max-overhead leaves for timing ops. A step is timed only once its cost has been saved up,
// except for the first few: a warm-up, a prompt, and one step of its answer.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace lmprof::probe {

class StepBudget {
 public:
  // For a size of step that was never timed. If that were less, each new length of prompt would
  // take what the decode steps are saving up.
  float unknown_cost_ns() const { return largest_cost_ns_; }
  bool allows(std::uint32_t tokens, float cost_ns) const {
    return cost_ns <= saved_ns_ || credits_[kind_of(tokens)] > 0;
  }

  void note_timed(std::uint32_t tokens, float cost_ns) {
    largest_cost_ns_ = std::max(largest_cost_ns_, cost_ns);
    if (std::uint8_t& credit = credits_[kind_of(tokens)]; credit > 0) --credit;
  }
  // Takes what each step has cost beyond its allowed share, which is negative if it was not timed.
  // Savings are bounded, so that they can't be spent in a burst, but leave room for small costs.
  void spend(float excess_ns) { saved_ns_ = std::min(2 * largest_cost_ns_, saved_ns_ - excess_ns); }

 private:
  static std::size_t kind_of(std::uint32_t tokens) { return tokens == 1 ? 1 : 0; }

  float saved_ns_ = 0;  // negative for a debt
  float largest_cost_ns_ = 0;
  std::array<std::uint8_t, 2> credits_ = {2, 1};
};

}  // namespace lmprof::probe
