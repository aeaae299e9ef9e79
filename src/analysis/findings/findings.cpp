#include <array>
#include <set>

#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {
namespace {

// Of several with one id, only the first that suits the engine is asked.
struct Check {
  const char* id;
  Result (*run)(const Evidence&);
  const char* engine = "";  // how the engine's name must start
};

constexpr auto kChecks = std::to_array<Check>({
    {"cpu-features-unused", cpu_features_unused},
    {"oversubscribed", oversubscribed},
    {"competing-load", competing_load},
    {"slow-core-straggler", slow_core_straggler},
    {"thermal-throttling", thermal_throttling},
    {"gpu-idle", gpu_idle},
    {"cpu-fallback", onnx_runtime_cpu_fallback, "ONNX Runtime"},
    {"cpu-fallback", cpu_fallback},
    {"shader-compilation", shader_compilation},
    {"weights-paging", weights_paging},
    {"allocator-bound", allocator_bound},
    {"batch-cliff", batch_cliff},
    {"slow-sampling", slow_sampling},
    {"context-growth", context_growth},
    {"prompt-reprocessed", prompt_reprocessed},
    {"speculation-loss", speculation_loss},
    {"at-memory-roofline", at_memory_roofline},
});

void add_findings(const Evidence& run, std::vector<Finding>& found) {
  std::uint64_t tokens = 0;
  for (const char* phase : {kSampling, kDecode, kPrefill})
    tokens = tokens > 0 ? tokens : run.phase(phase).tokens;
  const std::string engine = run.text("engine.name");
  std::set<std::string_view> asked;
  for (const Check& check : kChecks) {
    if (!engine.starts_with(check.engine) || !asked.insert(check.id).second) continue;
    Result finding = check.run(run);
    if (!finding) continue;
    finding->id = check.id;
    finding->segment = run.segment.number;
    // A cost outside the making of tokens says what it is a part of.
    if (finding->cost_percent == 0)
      finding->cost_percent = std::min(100.0, 100 * ratio(finding->cost_ms, run.busy_ms));
    if (tokens > 0) finding->cost_ms_per_token = ratio(finding->cost_ms, tokens);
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
