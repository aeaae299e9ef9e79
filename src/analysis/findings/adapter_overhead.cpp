// Finding: a LoRA adapter runs beside the weights that it could be merged into.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result adapter_overhead(const Evidence& run) {
  double ops_ms = 0;
  double between_ms = 0;
  for (const char* name : {kPrefill, kDecode}) {
    std::uint64_t all = 0;
    std::uint64_t own = 0;
    for (const PartTotal& part : run.totals.parts) {
      if (part.phase != name) continue;
      all += part.count;
      if (part.part != engines::Part::kAdapter) continue;
      own += part.count;
      ops_ms += part.total_ms;
    }
    // The work between the ops goes by their number.
    between_ms += run.phase(name).split.host_ms * ratio(static_cast<double>(own), all);
  }
  if (!run.is_significant(ops_ms + between_ms)) return std::nullopt;
  return Finding{.title = "An adapter that is not merged",
                 .message = fmt::format("Its ops took {}, and calling them about {} more.",
                                        time_text(ops_ms), time_text(between_ms)),
                 .remedy = {kMergeAdapter},
                 .cost_ms = ops_ms + between_ms,
                 .evidence = {{"adapter_ops_ms", ops_ms}}};
}

}  // namespace lmprof::analysis::findings
