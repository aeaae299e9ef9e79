// Words the host work, the ops' routines, and the limits of sampling.
#include "report/sentences/functions.h"

#include <fmt/format.h>

#include "analysis/overview.h"
#include "facts/facts.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "schema/rows.h"

namespace lmprof::report {
namespace {

std::string function_text(const std::string& name) {
  return name == analysis::kPythonImport ? "imports" : without_middle(printable(name), 60);
}

}  // namespace

std::vector<std::string> host_work_lines(const analysis::Summary& summary) {
  std::vector<std::string> lines;
  for (const analysis::HostWork& work : summary.profile.host_work) {
    std::vector<std::string> parts;
    for (const analysis::HostWork::Share& share : work.functions) {
      const std::string name = function_text(share.function);
      parts.push_back(
          fmt::format("{}{} {:.0f}%", share.waits ? "waiting in " : "", name, share.percent));
      if (share.mostly_in && name != "imports")
        parts.back() += ", mostly in " + function_text(*share.mostly_in);
    }
    lines.push_back(fmt::format(
        "{}, of the {}: {}.",
        work.phase ? "Host work in " + printable(*work.phase) : "Outside phases",
        summary.profile.is_of_time_range ? "time range" : "wall time", join(parts, "; ")));
  }
  return lines;
}

std::string routines_line(const analysis::Totals& totals) {
  std::vector<std::string> parts;
  for (const analysis::TopOps& group : analysis::top_ops(totals, 1)) {
    const analysis::OpTotal& op = group.ops.front();
    if (op.routine && parts.size() < 2) {
      parts.push_back(fmt::format("In {}, {} ran as {}.", printable(phase_text(group.phase)),
                                  shortened(printable(op.op), 32), function_text(*op.routine)));
    }
  }
  return join(parts, " ");
}

analysis::Table top_functions(const analysis::Summary& summary, std::size_t most) {
  constexpr std::size_t kFewestSamples = 20;
  std::vector<analysis::FunctionTotal> rows;
  for (const analysis::FunctionTotal& total : summary.profile.totals) {
    if (rows.size() == most || total.samples == 0 ||
        summary.profile.samples.size() < kFewestSamples)
      break;
    rows.push_back(total);
  }
  return schema::function_schema().only({"function", "module", "self_ms", "percent"}).table(rows);
}

std::string samples_line(const analysis::Summary& summary) {
  const analysis::Profile& profile = summary.profile;
  if (profile.samples.empty()) return {};
  std::string line =
      fmt::format("Functions have the CPU time of all threads in user mode, from {}.",
                  counted(profile.samples.size(), "sample"));
  if (const auto lost = analysis::number_of(summary.recording.properties, facts::kLostSamples))
    line += fmt::format(" Up to {} more were lost, since the recorder fell behind.", *lost);
  // Below this, the functions without names are those of the C library, which few have symbols for.
  constexpr double kLeastUnnamedPercent = 20;
  std::map<std::string, double> unnamed_percent;
  for (const analysis::PlacedSample& sample : profile.samples) {
    const analysis::Function& function = profile.function_of(sample.node);
    if (!function.is_named && !function.module.empty())
      unnamed_percent[function.module] += 100.0 / static_cast<double>(profile.samples.size());
  }
  for (const auto& [module, percent] : unnamed_percent) {
    if (percent >= kLeastUnnamedPercent)
      line += fmt::format(" {} is stripped: give --symbols a copy that is not.", printable(module));
  }
  return line;
}

std::string why_no_samples(const analysis::Summary& summary) {
  const analysis::Properties& properties = summary.recording.properties;
  if (const std::string cause = analysis::text_of(properties, facts::kWhyNoSamples); !cause.empty())
    return "Call stacks were not sampled: " + printable(cause) + ". `lmprof doctor` gives the fix.";
  if (!properties.contains(facts::kSampleRate))
    return "The trace has no call stacks. `lmprof record -- COMMAND` samples them, but not at "
           "--level phase.";
  return "No call stack was sampled in this part of the trace. Record for longer, or with a higher "
         "--sample-rate.";
}

}  // namespace lmprof::report
