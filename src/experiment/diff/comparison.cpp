// Estimates each metric's change between two sets of runs, and attributes it to phases, parts,
// ops, layers, kernels and functions.
#include "experiment/diff/comparison.h"

#include <fmt/format.h>

#include "experiment/harness/metrics.h"
#include "report/wording.h"
#include "stats/averages.h"

namespace lmprof::diff {
namespace {

using analysis::kDecode;
using analysis::kPrefill;

double base_tokens(const Samples& samples, const std::string& phase) {
  return mean_of_side(
      observe(samples, [&](const Sample& one) { return value_at(one.tokens, phase); }), false);
}

bool all_have(const Samples& samples, const std::string& metric) {
  return std::all_of(samples.begin(), samples.end(),
                     [&](const Sample& sample) { return sample.figures.contains(metric); });
}

// A run without a phase that others have may have failed early, and must not pass for a fast one.
std::optional<std::pair<std::string, const Sample*>> missing_phase(const Samples& samples) {
  for (const char* phase : {kPrefill, kDecode}) {
    const auto has_it = [&](const Sample& sample) { return sample.figures.contains(phase); };
    const auto lacking = std::find_if_not(samples.begin(), samples.end(), has_it);
    if (lacking != samples.end() && std::any_of(samples.begin(), samples.end(), has_it))
      return {{phase, &*lacking}};
  }
  return std::nullopt;
}

// Both sides' times per token are weighted by the base's token counts, so that a longer answer does
// not count as a slowdown.
Runs inference_times(const Samples& samples) {
  std::map<std::string, double> tokens;
  for (const char* phase : {kPrefill, kDecode}) {
    if (all_have(samples, phase)) tokens[phase] = base_tokens(samples, phase);
  }
  return observe(
      samples,
      [&](const Sample& sample) {
        double ms = 0;
        for (const auto& [phase, count] : tokens) ms += count * sample.figures.at(phase);
        return ms;
      },
      kInference);
}

stats::Shift::Bounds plausible_range(const Change& change, const Samples& pair) {
  const double noise = std::exp(
      std::max(value_at(pair[0].noise, change.metric), value_at(pair[1].noise, change.metric)));
  const auto [low, high] = change.percent.extremes.value_or(
      stats::Shift::Bounds{change.percent.value, change.percent.value});
  return {(100 + low) / noise - 100, (100 + high) * noise - 100};
}

std::optional<Change> change_in(const std::string& name, const Samples& samples,
                                const Question& question, stats::Looks looks) {
  if (name == kInference && missing_phase(samples)) return std::nullopt;
  const Runs runs =
      name == kInference
          ? inference_times(samples)
          : observe(
                samples, [&](const Sample& sample) { return value_at(sample.figures, name); },
                name);
  if (std::any_of(runs.begin(), runs.end(), [](const auto& run) { return run.value <= 0; }))
    return std::nullopt;
  Change change{name,
                name == kInference    ? "Inference"
                : name == kKernelTime ? "Kernels"
                                      : "Whole run",
                "ms"};
  if (const harness::Metric* metric = harness::find_metric(name))
    change = {name, metric->title, metric->unit, metric->is_time};
  change.base = mean_of_side(runs, false);
  change.now = mean_of_side(runs, true);
  change.percent = stats::percent_shift_of(runs, looks);
  change.verdict = stats::verdict_of(change.percent, question.tolerance_percent);
  if (change.percent.bounds || !question.fail_above_percent) return change;
  change.plausible = plausible_range(change, samples);
  change.verdict = stats::verdict_of({change.percent.value, change.plausible}, 0);
  return change;
}

bool bears_on(const std::string& metric, const Piece& piece) {
  if (metric == "memory" || metric == "load") return false;
  if (metric == kPrefill || metric == "first-token") return piece.phase == kPrefill;
  return (metric != kDecode && metric != "energy") || piece.phase != kPrefill;
}

// Whether a function's time differs by more than the luck of sampling explains. There are many
// functions, so it takes four standard errors.
bool exceeds_sampling_noise(const Samples& samples, const Piece& piece) {
  const auto new_runs = static_cast<double>(std::ranges::count_if(samples, &Sample::is_new));
  double change = 0;
  double variance = 0;
  for (const Sample& sample : samples) {
    const double weight =
        sample.is_new ? 1 / new_runs : -1 / (static_cast<double>(samples.size()) - new_runs);
    change += weight * value_at(sample.ms, piece);
    variance += weight * weight * value_at(sample.variance, piece);
  }
  return change * change > 16 * variance;
}

// Whether every run shows such a piece under the same name, if it has one.
bool is_comparable(const Samples& samples, const Piece& piece, bool is_between_engines) {
  using enum Piece::Kind;
  if (piece.kind == kPhase) return true;
  if (piece.kind == kPart) {
    // An engine that lacks a part has fused it into another, and has not saved its time.
    return std::ranges::all_of(samples, [&](const Sample& sample) {
      return is_between_engines ? sample.ms.contains(piece) : sample.parts.contains(piece.phase);
    });
  }
  if (is_between_engines) return false;
  if (piece.kind == kFunction)
    return std::ranges::all_of(samples, &Sample::has_stacks) &&
           exceeds_sampling_noise(samples, piece);
  return std::ranges::all_of(samples, &Sample::has_all_kernels) ||
         (piece.kind == kStep && piece.phase == analysis::kSampling);
}

std::vector<Cause> causes_of(const Samples& samples, const Change& headline,
                             bool is_between_engines) {
  constexpr std::size_t kMaxOfAKind = 5;
  constexpr double kLeastPartOfTime = 0.005;
  std::set<Piece> pieces;
  std::map<std::string, double> tokens;
  for (const Sample& sample : samples) {
    for (const auto& [piece, ms] : sample.ms) {
      const bool is_shared = std::all_of(
          samples.begin(), samples.end(), [&, &phase = piece.phase](const Sample& other) {
            return other.tokens.contains(phase) == sample.tokens.contains(phase);
          });
      if (is_shared && bears_on(headline.metric, piece) &&
          is_comparable(samples, piece, is_between_engines))
        pieces.insert(piece);
      if (!tokens.contains(piece.phase))
        tokens[piece.phase] = std::max(1.0, base_tokens(samples, piece.phase));
    }
  }

  std::vector<Cause> all;
  double whole_ms = 0;
  double change_ms = 0;
  for (const Piece& piece : pieces) {
    const Runs runs = observe(
        samples, [&](const Sample& one) { return value_at(one.ms, piece); },
        piece.phase == kPrefill ? kPrefill : kDecode);
    // Use the wider interval: among hundreds of pieces, some would pass the narrower one by chance.
    const Cause& cause = all.emplace_back(
        Cause{piece, mean_of_side(runs, false), stats::shift_of(runs, stats::Looks::kRepeatedly)});
    if (piece.kind != pieces.begin()->kind) continue;  // sum one kind only: the kinds overlap
    whole_ms += cause.base_ms * tokens[piece.phase];
    change_ms += cause.ms.value * tokens[piece.phase];
  }
  const auto size = [&](const Cause& cause) {
    return std::abs(cause.ms.value) * tokens[cause.piece.phase];
  };
  std::stable_sort(all.begin(), all.end(), [&](const Cause& left, const Cause& right) {
    return std::pair(left.piece.kind, -size(left)) < std::pair(right.piece.kind, -size(right));
  });

  const bool has_changed = headline.percent.excludes_zero() || !headline.percent.bounds;
  std::vector<Cause> causes;
  std::map<Piece::Kind, std::size_t> counts;
  for (Cause& cause : all) {
    // With few runs no piece's change is significant, but a piece that makes up half of a
    // significant overall change is still shown.
    const bool is_large =
        headline.percent.excludes_zero() && size(cause) >= std::abs(change_ms) / 2;
    if (size(cause) <= kLeastPartOfTime * whole_ms ||
        (cause.ms.bounds && !cause.ms.excludes_zero() && !is_large) ||
        ++counts[cause.piece.kind] > kMaxOfAKind)
      continue;
    if (has_changed && std::abs(change_ms) > kLeastPartOfTime * whole_ms)
      cause.percent_of_change = 100 * cause.ms.value * tokens[cause.piece.phase] / change_ms;
    causes.push_back(cause);
  }
  return causes;
}

std::vector<Difference> differences_of(const Samples& samples, bool is_between_engines) {
  constexpr double kLeastChange = 0.03;
  std::map<std::string, std::array<std::set<std::string>, 2>> setups;
  std::map<std::string, std::array<std::vector<double>, 2>> levels;
  for (const Sample& sample : samples) {
    for (const auto& [key, values] : sample.setup)
      setups[key][sample.is_new ? 1 : 0].insert(values.begin(), values.end());
    for (const auto& [key, level] : sample.levels)
      levels[key][sample.is_new ? 1 : 0].push_back(level);
  }
  const auto text = [](const std::set<std::string>& values) {
    return report::join({values.begin(), values.end()}, ", ");
  };
  std::vector<Difference> differences;
  for (const auto& [key, sides] : setups) {
    // What only one engine has is no difference in how they were set up.
    if (is_between_engines && (sides[0].empty() || sides[1].empty())) continue;
    if (!is_between_engines && key == kWeightTypes) continue;
    if (sides[0] != sides[1]) differences.push_back({key, text(sides[0]), text(sides[1])});
  }
  for (const auto& [key, sides] : levels) {
    if (sides[0].empty() || sides[1].empty()) continue;
    const double base = stats::mean(sides[0]);
    const double now = stats::mean(sides[1]);
    if (std::abs(now - base) > kLeastChange * base)
      differences.push_back({key, fmt::format("{:.0f}", base), fmt::format("{:.0f}", now)});
  }
  return differences;
}

std::vector<std::string> disturbances_of(const Samples& samples, const std::string& metric) {
  std::vector<std::string> causes;
  for (const Sample& sample : samples) {
    if (sample.disturbance.excess_in(metric) > 0) causes.push_back(sample.disturbance.cause());
  }
  return causes;
}

std::vector<std::string> notes_on(const Comparison& comparison, const Samples& samples) {
  std::vector<std::string> notes;
  const Change& headline = comparison.headline;
  if (comparison.disturbed_runs > 0) {
    notes.push_back(harness::disturbed_text(disturbances_of(samples, headline.metric), "run") +
                    (headline.percent.extremes
                         ? " Only a change beyond all the time that may have been lost counts. "
                           "Measure again on a quiet machine."
                         : " Only the calm runs count."));
  }
  if (!headline.percent.bounds) {
    notes.emplace_back(
        "With one trace a side, run-to-run noise is unknown, so any of this may be noise. Compare "
        "folders of traces, or use `lmprof diff --run 'A' 'B'`.");
  } else if (!comparison.is_interleaved) {
    notes.emplace_back(
        "One side ran after the other. The interval allows for drift like that within each side, "
        "but not for a change in the machine between them. `lmprof diff --run` interleaves them.");
  }
  if (headline.percent.outliers > 0) {
    notes.push_back(
        report::counted(headline.percent.outliers, "run") +
        " lay far from the rest, and counted as less far in the change, though not in the means.");
  }
  if (comparison.is_between_engines() && comparison.parts.empty() &&
      (bears_on(headline.metric, {.phase = kDecode}) ||
       bears_on(headline.metric, {.phase = kPrefill}))) {
    notes.emplace_back(
        "The parts of the model can't be lined up, since not every run has all of its ops. Record "
        "both sides with `--level kernel`.");
  }
  if (headline.metric == kRunTime && !comparison.question.metric)
    notes.emplace_back("Not every run shows phases or kernels, so whole runs are compared.");
  for (const Sample& sample : samples) {
    for (const std::string& caveat : sample.caveats) {
      if (std::find(notes.begin(), notes.end(), caveat) == notes.end()) notes.push_back(caveat);
    }
  }
  return notes;
}

}  // namespace

std::vector<std::string> metric_names() {
  std::vector<std::string> names = {kInference};
  for (const harness::Metric& metric : harness::metrics()) names.push_back(metric.name);
  names.insert(names.end(), {kKernelTime, kRunTime});
  return names;
}

bool Comparison::is_between_engines() const {
  return !base.engine_name.empty() && !now.engine_name.empty() &&
         base.engine_name != now.engine_name;
}

Gate Comparison::gate() const {
  if (!question.fail_above_percent) return Gate::kNone;
  const double limit = *question.fail_above_percent;
  const stats::Shift& percent = headline.percent;
  if (percent.bounds && !percent.extremes)
    return percent.value > limit && percent.bounds->low > 0 ? Gate::kFailed : Gate::kPassed;
  // The change as measured can't be trusted, so all that it may be must lie on one side.
  const auto [low, high] = percent.bounds ? *percent.bounds : *headline.plausible;
  if (low > limit) return Gate::kFailed;
  return high <= limit ? Gate::kPassed : Gate::kUndecided;
}

Change headline_of(const Samples& samples, const Question& question, stats::Looks looks) {
  const auto has_tokens = [](const Sample& sample) { return !sample.tokens.empty(); };
  const bool some_have_tokens = std::any_of(samples.begin(), samples.end(), has_tokens);
  const std::vector<std::string> names = question.metric ? std::vector{*question.metric}
                                         : some_have_tokens
                                             ? std::vector<std::string>{kInference}
                                             : std::vector<std::string>{kKernelTime, kRunTime};
  for (const std::string& name : names) {
    if (const std::optional<Change> change = change_in(name, samples, question, looks))
      return *change;
  }
  const std::string& name = names.back();
  if (const auto missing = missing_phase(samples); missing && name == kInference) {
    throw std::runtime_error(
        fmt::format("{} can't be compared, since it shows no {} and other runs do. Leave it out, "
                    "or choose a --metric that all have.",
                    missing->second->name, missing->first));
  }
  const auto lacking = std::find_if(samples.begin(), samples.end(), [&](const Sample& sample) {
    return !sample.figures.contains(name);
  });
  const harness::Metric* metric = harness::find_metric(name);
  throw std::runtime_error(
      fmt::format("{} can't be compared by {}, since {}. Leave it out, or choose another --metric.",
                  lacking->name, name, metric != nullptr ? metric->why_missing : "it shows none"));
}

Comparison compare(const Samples& samples, const Question& question, stats::Looks looks) {
  Comparison comparison{.question = question, .headline = headline_of(samples, question, looks)};
  for (const Sample& sample : samples) {
    ++(sample.is_new ? comparison.new_runs : comparison.base_runs);
    (sample.is_new ? comparison.now : comparison.base) = sample.provenance;
  }
  const std::string& chosen = comparison.headline.metric;
  comparison.disturbed_runs = disturbances_of(samples, chosen).size();
  comparison.is_interleaved = stats::are_interleaved(stats::calmest(observe(
      samples, [](const Sample&) { return 0.0; }, chosen)));
  for (const std::string& name : metric_names()) {
    if ((name == kKernelTime || name == kRunTime) && name != chosen) continue;
    if (const std::optional<Change> change = change_in(name, samples, question, looks))
      comparison.changes.push_back(*change);
  }
  comparison.causes = causes_of(samples, comparison.headline, comparison.is_between_engines());
  for (const char* phase : {kDecode, kPrefill}) {
    if (!bears_on(chosen, {.phase = phase})) continue;
    std::ranges::move(part_changes(samples, phase, question.tolerance_percent),
                      std::back_inserter(comparison.parts));
  }
  comparison.differences = differences_of(samples, comparison.is_between_engines());
  comparison.notes = notes_on(comparison, samples);
  return comparison;
}

}  // namespace lmprof::diff
