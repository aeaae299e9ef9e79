// What a validation finds, and how each figure is judged.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stats/estimate.h"

namespace lmprof::validate {

enum class Status {
  kPass,
  kFail,
  kBiased,      // the ground truth is off: duplicates ran at another speed, and were timed right
  kUnresolved,  // the interval, or the truth's own error, spans the limit
};

struct Sample {
  double measured_ms;
  double truth_ms;
};

// How well lmprof's times agree with the ground truth. The means are over the samples whose ratio
// lies in the middle half.
struct Agreement {
  explicit Agreement(std::vector<Sample> samples, double truth_step_ms = 0);
  // For samples in which lmprof's time is the noisier one, and may come near zero.
  static Agreement with_steady_truth(std::vector<Sample> samples);

  double measured_ms = 0;
  double truth_ms = 0;
  stats::Estimate error;  // as a fraction of the ground truth
  // The error that three samples in four reach, in one direction. 0 with too few samples.
  double consistent_error = 0;

  double alpha() const { return 100 * (1 - std::abs(error.value)); }
  double epsilon() const { return 1000 * std::abs(error.value); }
  double largest_error() const { return std::abs(error.value) + error.margin; }
  double smallest_error() const { return std::max(0.0, std::abs(error.value) - error.margin); }
  // Only a fault shows in nearly every sample. A busy machine can shift the mean of a few.
  bool surely_exceeds(double limit) const {
    return std::min(smallest_error(), consistent_error) > limit;
  }

 private:
  Agreement() = default;
  // Takes the means of samples that are sorted by their ratio, and returns the middle half.
  std::span<const Sample> average_middle(std::span<const Sample> samples);
};

// `slack` is the fraction by which the ground truth itself may be off.
Status judge_phase(const Agreement& agreement, double limit, double slack);
// `of_duplicates` compares lmprof's time for the duplicates themselves with the same truth.
Status judge_kernel(const Agreement& agreement, const Agreement& of_duplicates);
Status judge_delay(const Agreement& agreement);

struct Accuracy {
  enum class Kind { kPhase, kDelay, kKernel };  // the last is by duplication

  std::string name;
  std::optional<std::string> op;
  Agreement agreement;
  std::optional<Agreement> of_duplicates;  // for a kernel
  Status status;
  Kind kind = Kind::kPhase;
  bool is_in_verdict = true;  // not if its ground truth measures something else
};

struct Overhead {
  std::string level;
  std::string phase;
  bool is_paired = false;  // token by token, and not run by run
  stats::Estimate percent;
  double base_ms = 0;
  bool control_holds = true;

  bool is_resolved() const;
};

// From the logarithms of recorded over unrecorded times.
Overhead overhead_from(std::string level, std::string phase, const std::vector<double>& log_ratios,
                       const std::vector<double>& base_ms);

struct Validation {
  std::vector<Accuracy> accuracy;
  std::vector<Overhead> overhead;
  std::optional<Overhead> control;  // unhooked against unhooked tokens, which should give 0
  std::uint64_t lost_events = 0;
  std::vector<std::string> notes;

  // Never kBiased.
  Status verdict() const;
  void note(const std::string& text);
};

}  // namespace lmprof::validate
