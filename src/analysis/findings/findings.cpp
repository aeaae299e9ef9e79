// Runs every check, and gives each finding its id, its advice and its share of the time.
#include <array>
#include <functional>
#include <map>

#include "analysis/findings/checks.h"
#include "analysis/overview.h"
#include "analysis/settings.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

struct Check {
  const char* id;
  Result (*run)(const Evidence&);
  const char* paid_by = nullptr;  // the phase with the cost; null if several, or the check sets it
};

constexpr char kNothingIsWrong[] = "at-memory-roofline";

constexpr auto kChecks = std::to_array<Check>({
    {"cpu-features-unused", cpu_features_unused},
    {"oversubscribed", oversubscribed},
    {"competing-load", competing_load},
    {"slow-core-straggler", slow_core_straggler, kDecode},
    {"thermal-throttling", thermal_throttling, kDecode},
    {"firmware-throttling", firmware_throttling},
    {"under-voltage", under_voltage},
    {"gpu-idle", gpu_idle, kDecode},
    {"cpu-fallback", cpu_fallback},
    {"shader-compilation", shader_compilation},
    {"weights-paging", weights_paging},
    {"allocator-bound", allocator_bound},
    {"batch-cliff", batch_cliff, kPrefill},
    {"batch-cliff", small_batches, kPrefill},
    {"slow-data-type", slow_data_type},
    {"adapter-overhead", adapter_overhead},
    {"training-mode", training_mode},
    {"too-few-threads", too_few_threads},
    {"cache-unused", cache_unused, kDecode},
    {"slow-sampling", slow_sampling, kSampling},
    {"context-growth", context_growth, kDecode},
    {"oversized-context", oversized_context},
    {"prompt-reprocessed", prompt_reprocessed, kPrefill},
    {"speculation-loss", speculation_loss, kDecode},
    {kNothingIsWrong, at_memory_roofline, kDecode},
});

// These are about the wait, which may span several segments.
constexpr auto kChecksOfRun = std::to_array<Check>({
    {"outside-the-model", outside_the_model},
    {"queueing", queueing},
    {"blocked-by-prompt", blocked_by_prompt},
    {"model-reloaded", model_reloaded, kLoad},
    {"padding", padding},
    {"past-the-end", past_the_end, kDecode},
    {"beam-search", beam_search},
});

// These hold for healthy runs too, and any other cause comes with the time that they see.
constexpr auto kChecksOfWorkload = std::to_array<Check>({
    {"long-prompts", long_prompts, kPrefill},
    {"long-answers", long_answers, kDecode},
    {"one-at-a-time", one_at_a_time},
});
// So one is reported only if no cause accounts for this share of its cost, and ranks by that share.
constexpr double kWeightOfWorkload = 0.25;

double weight_of(const Finding& finding) {
  const bool is_workload = std::ranges::count(kChecksOfWorkload, finding.id, &Check::id) > 0;
  return finding.cost_ms * (is_workload ? kWeightOfWorkload : 1);
}

// The tokens that a cost is divided by: the phase's, or without one, those of prefill and decode.
std::uint64_t tokens_that_pay(const Evidence& run, const char* phase) {
  return phase != nullptr ? run.phase(phase).tokens
                          : run.phase(kPrefill).tokens + run.phase(kDecode).tokens;
}

void add_remedy_to_advice(const Evidence& run, Finding& finding) {
  std::string words;
  if (run.engine.advise != nullptr)
    words = run.engine.advise(finding.remedy,
                              setup_of(run.summary.recording.command, run.segment.properties));
  if (words.empty()) words = engines::usual_advice(finding.remedy);
  finding.advice += (finding.advice.empty() || words.empty() ? "" : " ") + words;
}

void add_finding(const Evidence& run, const Check& check, Result finding,
                 std::vector<Finding>& found) {
  if (!finding) return;
  finding->id = check.id;
  add_remedy_to_advice(run, *finding);
  finding->segment = run.segment.number;
  finding->percent_of = run.is_a_part ? "selected time" : "wall time";
  finding->cost_percent = std::min(100.0, 100 * ratio(finding->cost_ms, run.wall_time.total_ms));
  if (finding->paid_by == nullptr) finding->paid_by = check.paid_by;
  if (const std::uint64_t tokens = tokens_that_pay(run, finding->paid_by); tokens > 0)
    finding->cost_ms_per_token = ratio(finding->cost_ms, tokens);
  found.push_back(std::move(*finding));
}

void add_findings(const Evidence& run, std::span<const Check> checks, std::vector<Finding>& found) {
  for (const Check& check : checks) add_finding(run, check, check.run(run), found);
}

void add_workload(const Evidence& run, std::vector<Finding>& found) {
  // A benchmark's workload is what it was asked for.
  for (const Segment& segment : run.summary.segments) {
    if (segment.properties.contains(facts::kBenchTool)) return;
  }
  double explained_ms = 0;
  for (const Finding& finding : found) {
    // An old build slows all work alike.
    if (finding.id != kNothingIsWrong && finding.id != "cpu-features-unused")
      explained_ms = std::max(explained_ms, finding.cost_ms);
  }
  for (const Check& check : kChecksOfWorkload) {
    double most_ms = explained_ms;
    for (const Avoidable& share : run.summary.account.avoidable) {
      if (!share.is_usual && !share.is_explained_by(check.id))
        most_ms = std::max(most_ms, share.ms);
    }
    Result finding = check.run(run);
    if (finding && most_ms < kWeightOfWorkload * finding->cost_ms)
      add_finding(run, check, std::move(finding), found);
  }
}

void add_findings_of_run(const Run& run, const WholeRun& of_run, const OwnRows& without_context,
                         std::vector<Finding>& found) {
  const Summary& summary = run.summary;
  Segment whole{.properties = shared_properties(summary), .totals = summary.totals};
  if (summary.recording.segment_count == 0)
    add_findings(Evidence(run, of_run, whole, without_context), kChecks, found);
  if (!summary.has_several_segments() && !summary.segments.empty())
    whole.number = summary.segments.front().number;
  const Evidence evidence(run, of_run, whole, without_context);
  const std::size_t first = found.size();
  if (!summary.account.is_of_one_phase) add_findings(evidence, kChecksOfRun, found);
  if (!summary.account.is_of_one_phase) add_workload(evidence, found);
  add_finding(evidence, {"largest-share"}, largest_share(evidence, found), found);
  if (!summary.account.is_of_requests) return;
  // Requests wait side by side, so their waits may add up to more than the wall time.
  for (Finding& finding : std::span(found).subspan(first)) {
    finding.percent_of = "requests' wait";
    finding.cost_percent =
        std::min(100.0, 100 * ratio(finding.cost_ms, summary.account.stages.total_ms()));
  }
}

std::map<int, OwnRows> rows_by_segment(const Run& run) {
  std::map<int, OwnRows> rows;
  const Phase* last_evaluation = nullptr;
  for (const Phase* phase : run.phases) {
    std::vector<const Phase*>& own = rows[phase->segment].phases;
    if (phase->is_evaluation()) {
      const Phase* last = std::exchange(last_evaluation, phase);
      if (last != nullptr && last->segment != phase->segment && !own.empty()) own.push_back(last);
    }
    own.push_back(phase);
  }
  for (const BatchRow& batch : run.summary.batches) rows[batch.segment].batches.push_back(&batch);
  for (const RequestRow& request : run.summary.requests) ++rows[request.segment].requests;
  return rows;
}

}  // namespace

std::vector<Finding> find_all(const Run& run) {
  std::vector<Finding> found;
  const WholeRun of_run(run.summary);
  std::map<int, OwnRows> rows = rows_by_segment(run);
  for (const Segment& segment : run.summary.segments) {
    if (segment.number == 0) continue;
    Run own = run;
    own.phases = rows[segment.number].phases;
    add_findings(Evidence(own, of_run, segment, rows[segment.number]), kChecks, found);
  }
  add_findings_of_run(run, of_run, rows[0], found);
  std::ranges::stable_sort(found, {}, [](const Finding& finding) {
    return std::pair(finding.id == kNothingIsWrong, -weight_of(finding));
  });
  return found;
}

}  // namespace lmprof::analysis::findings
