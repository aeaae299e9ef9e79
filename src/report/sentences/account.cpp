// Words the account of the wait, and the parts of the model.
#include "report/sentences/account.h"

#include <fmt/format.h>

#include "analysis/account/books.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

using analysis::time_text;

// Such as "mlp 47%, attention 21%": the largest, down to a few percent.
std::string shares_text(std::vector<std::pair<double, std::string>> percents) {
  constexpr std::size_t kMaxShares = 4;
  std::ranges::stable_sort(percents, std::greater(), [](const auto& share) { return share.first; });
  std::vector<std::string> parts;
  for (const auto& [percent, name] : percents) {
    if (percent >= 3 && parts.size() < kMaxShares)
      parts.push_back(fmt::format("{} {:.0f}%", name, percent));
  }
  return join(parts, ", ");
}

}  // namespace

std::string wait_line(const analysis::Summary& summary) {
  const analysis::Stages& stages = summary.account.stages;
  if (!summary.account.is_of_requests || !(stages.total_ms() > 0)) return {};
  std::vector<std::pair<double, std::string>> percents;
  percents.reserve(stages.ms.size());
  for (std::size_t stage = 0; stage < stages.ms.size(); ++stage)
    percents.emplace_back(100 * stages.ms[stage] / stages.total_ms(), analysis::kStageNames[stage]);
  const std::size_t count = summary.requests.size();
  return fmt::format("{} waited {}{}: {}.", counted(count, "request"),
                     time_text(stages.total_ms() / static_cast<double>(count)),
                     count > 1 ? " on average" : "", shares_text(std::move(percents)));
}

std::string avoidable_line(const analysis::Summary& summary) {
  if (summary.account.avoidable.empty()) return {};
  const analysis::Avoidable& largest = summary.account.avoidable.front();
  for (const analysis::Finding& finding : summary.findings) {
    const bool gains_more = finding.cost_ms > largest.ms && finding.id != "at-memory-roofline";
    if (gains_more || finding.message == largest.evidence || largest.is_explained_by(finding.id))
      return {};
  }
  return printable(fmt::format("Most to gain, up to {:.0f}% of the wait: {}", largest.percent,
                               largest.evidence));
}

std::vector<std::string> outlier_lines(const analysis::Summary& summary) {
  std::vector<std::string> lines;
  for (const analysis::Outlier& outlier : summary.account.outliers) {
    const char* noun = outlier.is_request ? "Request" : "Token";
    lines.push_back(printable(fmt::format(
        "{} {}{} took {}, against a typical {}{}. {}", noun, outlier.number,
        !outlier.is_request && summary.has_several_segments()
            ? fmt::format(" of segment {}", outlier.segment)
            : "",
        time_text(outlier.ms), time_text(outlier.typical_ms),
        outlier.alike > 1 ? fmt::format(" (the slowest of {} outliers)", outlier.alike) : "",
        outlier.difference)));
  }
  return lines;
}

std::vector<std::string> part_lines(const analysis::Summary& summary) {
  std::vector<std::string> lines;
  for (const char* phase : {analysis::kDecode, analysis::kPrefill}) {
    std::vector<std::pair<double, std::string>> percents;
    bool is_mostly_unknown = false;
    for (const analysis::PartTotal& part : summary.totals.parts) {
      if (part.phase != phase) continue;
      percents.emplace_back(part.percent_of_ops, name_of(part.part));
      is_mostly_unknown |= part.part == engines::Part::kOther && part.percent_of_ops > 50;
    }
    if (!percents.empty() && !is_mostly_unknown)
      lines.push_back(fmt::format("{} of {}: {}.", summary.is_thinned ? "Kept ops" : "Ops", phase,
                                  shares_text(std::move(percents))));
  }
  return lines;
}

std::string experts_line(const analysis::Summary& summary) {
  if (summary.experts.empty() || summary.has_several_segments()) return {};
  double bytes = 0;
  double most = 0;
  std::size_t unused = 0;
  for (const analysis::ExpertTotal& expert : summary.experts) {
    const double steps = std::max(1.0, static_cast<double>(expert.steps));
    bytes += expert.bytes / steps;
    most = std::max(most, 100 * static_cast<double>(expert.runs) / steps);
    unused += expert.runs == 0 ? 1 : 0;
  }
  return fmt::format(
      "Experts: a token reads {} MB of them. The busiest ran for {:.0f}% of tokens, and {} of {} "
      "never.",
      figure(bytes / 1e6), most, unused, summary.experts.size());
}

}  // namespace lmprof::report
