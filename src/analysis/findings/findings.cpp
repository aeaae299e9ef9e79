// Runs every check on each segment, and gives each finding its id, its advice and its share of the
// wall time.
#include <array>

#include "analysis/findings/checks.h"
#include "analysis/settings.h"

namespace lmprof::analysis::findings {
namespace {

struct Check {
  const char* id;
  Result (*run)(const Evidence&);
  const char* paid_by = nullptr;  // the phase with the cost; null if several, or the check sets it
};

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
    {"slow-sampling", slow_sampling, kSampling},
    {"context-growth", context_growth, kDecode},
    {"prompt-reprocessed", prompt_reprocessed, kPrefill},
    {"speculation-loss", speculation_loss, kDecode},
    {"at-memory-roofline", at_memory_roofline, kDecode},
});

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

void add_findings(const Evidence& run, std::vector<Finding>& found) {
  for (const Check& check : kChecks) {
    Result finding = check.run(run);
    if (!finding) continue;
    finding->id = check.id;
    add_remedy_to_advice(run, *finding);
    finding->segment = run.segment.number;
    finding->cost_percent = std::min(100.0, 100 * ratio(finding->cost_ms, run.wall_time.total_ms));
    if (finding->paid_by == nullptr) finding->paid_by = check.paid_by;
    if (const std::uint64_t tokens = tokens_that_pay(run, finding->paid_by); tokens > 0)
      finding->cost_ms_per_token = ratio(finding->cost_ms, tokens);
    found.push_back(std::move(*finding));
  }
}

}  // namespace

std::vector<Finding> find_all(const Run& run) {
  std::vector<Finding> found;
  const Segment whole{.totals = run.summary.totals};
  for (const Segment& segment : run.summary.segments) {
    if (segment.number > 0) add_findings(Evidence(run, segment), found);
  }
  if (run.summary.recording.segment_count == 0) add_findings(Evidence(run, whole), found);
  std::stable_sort(found.begin(), found.end(), [](const Finding& left, const Finding& right) {
    return left.cost_ms > right.cost_ms;
  });
  return found;
}

}  // namespace lmprof::analysis::findings
