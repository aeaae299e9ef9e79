// Judges lmprof's times against the ground truth, and derives the verdict of `lmprof validate`.
#include "experiment/validate/figures.h"

#include <algorithm>
#include <span>

namespace lmprof::validate {
namespace {

constexpr double kKernelLimit = 0.05;
constexpr double kDelayLimit = 0.01;
// A kernel may really run at another speed after a delay, as when memory has gone idle meanwhile.
constexpr double kDelaySlack = 0.02;
constexpr double kWidestOverheadMargin = 0.5;  // percent

}  // namespace

std::span<const Sample> Agreement::average_middle(std::span<const Sample> samples) {
  const std::size_t trimmed = stats::trimmed_count(samples.size());
  const auto middle = samples.subspan(trimmed, samples.size() - 2 * trimmed);
  for (const Sample& sample : middle) {
    measured_ms += sample.measured_ms / static_cast<double>(middle.size());
    truth_ms += sample.truth_ms / static_cast<double>(middle.size());
  }
  error = {.value = measured_ms / truth_ms - 1, .samples = samples.size()};
  return middle;
}

Agreement Agreement::with_steady_truth(std::vector<Sample> samples) {
  const auto error_of = [](const Sample& each) { return each.measured_ms / each.truth_ms - 1; };
  std::ranges::sort(samples, {}, error_of);
  std::vector<double> errors(samples.size());
  std::ranges::transform(samples, errors.begin(), error_of);
  Agreement agreement;
  const std::span<const Sample> middle = agreement.average_middle(samples);
  agreement.error.margin = stats::trimmed_mean(errors).margin;
  if (middle.size() < samples.size())
    agreement.consistent_error =
        std::max({0.0, error_of(middle.front()), -error_of(middle.back())});
  return agreement;
}

Agreement::Agreement(std::vector<Sample> samples, double truth_step_ms) {
  // The truth is the noisier of the two, and may come near zero, so it is not divided by.
  const auto ratio = [](const Sample& sample) { return sample.truth_ms / sample.measured_ms; };
  std::sort(samples.begin(), samples.end(),
            [&](const Sample& left, const Sample& right) { return ratio(left) < ratio(right); });
  std::vector<double> ratios(samples.size());
  std::transform(samples.begin(), samples.end(), ratios.begin(), ratio);
  const stats::Estimate spread = stats::trimmed_mean(ratios);

  const std::span<const Sample> middle = average_middle(samples);
  if (middle.size() < samples.size()) {
    const double highest = ratio(middle.back());
    consistent_error = std::max(
        {0.0, highest > 0 ? 1 / highest - 1 : 0, 1 - 1 / std::max(1.0, ratio(middle.front()))});
  }
  if (spread.low() > 0 && truth_ms > 0)
    error.margin = 1 / spread.low() - 1 / spread.value + truth_step_ms / 2 / truth_ms;
}

Status judge_phase(const Agreement& agreement, double limit, double slack) {
  if (agreement.largest_error() <= limit) return Status::kPass;
  return agreement.surely_exceeds(limit + slack) ? Status::kFail : Status::kUnresolved;
}

Status judge_kernel(const Agreement& agreement, const Agreement& of_duplicates) {
  // Fewer samples give an interval too, but one that a single disturbance can fool.
  if (stats::trimmed_count(agreement.error.samples) == 0) return Status::kUnresolved;
  if (agreement.largest_error() <= kKernelLimit) return Status::kPass;
  if (of_duplicates.surely_exceeds(kKernelLimit) && agreement.surely_exceeds(kKernelLimit))
    return Status::kFail;
  const bool differs = agreement.smallest_error() > of_duplicates.largest_error();
  return differs && of_duplicates.largest_error() <= kKernelLimit ? Status::kBiased
                                                                  : Status::kUnresolved;
}

Status judge_delay(const Agreement& agreement) {
  if (stats::trimmed_count(agreement.error.samples) == 0) return Status::kUnresolved;
  return judge_phase(agreement, kDelayLimit, kDelaySlack);
}

Overhead overhead_from(std::string level, std::string phase, const std::vector<double>& log_ratios,
                       const std::vector<double>& base_ms) {
  stats::Estimate percent = stats::trimmed_mean(log_ratios);
  const double high = 100 * std::expm1(percent.high());
  percent.value = 100 * std::expm1(percent.value);
  percent.margin = high - percent.value;
  return {std::move(level), std::move(phase), false, percent, stats::trimmed_mean(base_ms).value};
}

// A large overhead needs no narrow interval to be known.
bool Overhead::is_resolved() const {
  return control_holds && percent.margin <= std::max(kWidestOverheadMargin, percent.value / 3);
}

Status Validation::verdict() const {
  const auto any_is = [&](Status status) {
    return std::any_of(accuracy.begin(), accuracy.end(), [&](const Accuracy& row) {
      return row.is_in_verdict && row.status == status;
    });
  };
  if (any_is(Status::kFail) || lost_events > 0) return Status::kFail;
  const bool pairs_are_open =
      std::any_of(overhead.begin(), overhead.end(),
                  [](const Overhead& row) { return row.is_paired && !row.is_resolved(); });
  const bool shows_something = any_is(Status::kPass) || control;
  return any_is(Status::kUnresolved) || pairs_are_open || !shows_something ? Status::kUnresolved
                                                                           : Status::kPass;
}

void Validation::note(const std::string& text) {
  if (std::find(notes.begin(), notes.end(), text) == notes.end()) notes.push_back(text);
}

}  // namespace lmprof::validate
