// Words the report's warnings: what was lost, unobserved or estimated, and why a table is empty.
#include "report/sentences/caveats.h"

#include <fmt/format.h>

#include <cmath>

#include "analysis/overview.h"
#include "engines/all.h"
#include "facts/facts.h"
#include "report/sentences/functions.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

// The times are rounded inwards, so that `--time` finds no thinned phase in them.
std::string thinned_line(const std::vector<analysis::Interval>& kept) {
  constexpr std::size_t kMaxListed = 6;
  constexpr double kNsPerTenth = 1e8;
  std::vector<std::string> ranges;
  for (const auto& [begin, end] : kept) {
    const double from = std::ceil(begin / kNsPerTenth) / 10;
    const double to = std::floor(end / kNsPerTenth) / 10;
    if (from < to)
      ranges.push_back(std::isinf(to) ? fmt::format("{:.1f}:", from)
                                      : fmt::format("{:.1f}:{:.1f}", from, to));
  }
  const std::size_t earlier = ranges.size() - std::min(ranges.size(), kMaxListed);
  ranges.erase(ranges.begin(), ranges.begin() + static_cast<std::ptrdiff_t>(earlier));
  return fmt::format(
      "Thinned: ops and markers are only those that --keep has left, and no finding looks at them. "
      "For that, give --time {}{}",
      join(ranges, " or "), earlier > 0 ? fmt::format(" (the JSON lists {} more)", earlier) : "");
}

}  // namespace

std::vector<std::string> caveats(const analysis::Summary& summary) {
  const analysis::RecordingFacts& recording = summary.recording;
  std::vector<std::string> lines;
  if (!recording.incomplete_because.empty()) {
    lines.push_back("Incomplete: " + join(recording.incomplete_because, "; ") + ".");
  }
  for (const analysis::Loss& loss : recording.losses) {
    lines.push_back(fmt::format("Lost: {} {}.", loss.events, loss.reason));
  }
  for (const analysis::Loss& dropped : recording.dropped_markers) {
    lines.push_back(fmt::format("Dropped {}: {}.", dropped.reason, dropped.events));
  }
  for (const analysis::Loss& missing : summary.missing_times) {
    lines.push_back(fmt::format("Missing: the times of {}, because {}.",
                                counted(missing.events, "GPU operation"), missing.reason));
  }
  const analysis::Caveats doubts = analysis::caveats_about(summary);
  for (const auto& [reason, ms] : doubts.unobserved_ms) {
    lines.push_back(fmt::format("Unobserved: {} ms, because {}.", figure(ms), reason));
  }
  for (const std::string& backend : doubts.opaque_backends) {
    lines.push_back("Opaque: work on " + backend +
                    " is timed from its hand-over to the wait for it, not op by op.");
  }
  if (recording.pauses > 0) {
    lines.push_back(fmt::format(
        "Paused: the program stood still for {:.1f} s. That is in no op or speed, and a phase that "
        "it fell in has -paused after its name.",
        recording.paused_ms / 1000));
  }
  for (const auto& [device, us] : doubts.short_kernels_us) {
    lines.push_back(
        fmt::format("Short kernels: timing each adds microseconds, and those on {} average {:.0f}. "
                    "For the true speed, record with --level phase.",
                    device, us));
  }
  if (doubts.has_estimates) {
    lines.emplace_back(
        "Estimated: batches that mix prompt and generated tokens are shared out by tokens.");
  }
  if (const auto ns = analysis::number_of(recording.properties, facts::kHistoryBegin)) {
    lines.push_back(fmt::format("Dropped: the first {:.1f} s, for which --keep had no room left.",
                                static_cast<double>(*ns) / 1e9));
  }
  if (summary.is_thinned && recording.kept_detail)
    lines.push_back(thinned_line(*recording.kept_detail));
  if (!summary.why_no_energy.empty())
    lines.push_back((summary.energy ? "Energy: " : "No energy: ") + summary.why_no_energy + ".");
  lines.insert(lines.end(), recording.notes.begin(), recording.notes.end());
  for (std::string& line : lines) line = printable(line);
  return lines;
}

std::string loss_and_cost_line(const analysis::RecordingFacts& recording) {
  std::string line = recording.lost_events == 0
                         ? "No events lost."
                         : counted(recording.lost_events, "event") + " lost.";
  if (recording.is_damaged) line = "An unknown number of events was lost.";
  if (recording.properties.contains(facts::kSource)) return line;  // another tool recorded it
  line += " The probe's own cost: about " + figure(recording.probe_cost_ms) + " ms";
  if (recording.probe_cost_percent) {
    line += ", " + figure(*recording.probe_cost_percent) + "% of all phases";
  }
  return line + ".";
}

std::string why_empty(const analysis::Summary& summary, std::string_view by) {
  if (by == "function") return why_no_samples(summary);
  if (summary.is_empty() && !top_functions(summary, 1).rows.empty() && !summary.is_filtered)
    return "No phase or op was observed, only functions.";
  if (summary.is_empty()) {
    return summary.is_filtered && summary.recording.observed_anything
               ? "Nothing in the trace passes these filters."
           : summary.recording.observed_anything ? "Nothing could be timed."
                                                 : "Nothing was observed.";
  }
  if (by == "token") return "No token was generated in this part of the trace.";
  if (by == "request") return "No prompt was evaluated in this part of the trace.";
  if (summary.is_thinned && (by == "marker" || by == "gpu" || by == "transfer"))
    return "There is none in what --keep has left of this part of the trace.";
  if (by == "roofline" && !summary.totals.kernels.empty())
    return "Only the ops of " +
           engines::names_of_those([](const auto& engine) { return engine.ops.cost_of != nullptr; },
                                   "and") +
           " have known FLOPs and bytes.";
  if (by == "expert")
    return "No expert was counted. That takes a mixture of experts on the CPU, eight timed steps "
           "of one token, and a whole segment.";
  if (by == "marker") return "No marker lies in this part of the trace.";
  if (by == "sensor") return "No sensor was read in this part of the trace.";
  if (by == "gpu") return "No GPU work was timed in this part of the trace.";
  if (by == "transfer") return "Nothing was copied in this part of the trace.";
  if (by == "batch") return "No batch was evaluated in this part of the trace.";
  const auto level = summary.recording.properties.find(facts::kLevel);
  if (level != summary.recording.properties.end() && level->second == analysis::Value("phase")) {
    return "The trace has no kernels. Record it again without --level phase.";
  }
  if (summary.is_thinned) return "--keep has dropped the kernels of this part of the trace.";
  return "No kernel ran on the host's threads in this part of the trace.";
}

}  // namespace lmprof::report
