// Reads the model, engine, device and date from a trace's facts.
#include "experiment/harness/provenance.h"

#include "analysis/overview.h"
#include "experiment/harness/metrics.h"
#include "facts/facts.h"
#include "report/wording.h"

namespace lmprof::harness {

Provenance::Provenance(const analysis::Summary& summary) {
  analysis::Properties known = summary.recording.properties;
  if (const analysis::Segment* main = main_segment(summary))
    known.insert(main->properties.begin(), main->properties.end());
  const auto fact = [&](const char* key) {
    return known.contains(key) ? report::cell_text(known.at(key), analysis::ColumnKind::kText) : "";
  };
  const auto either = [&](const char* key, const char* other) {
    return fact(key).empty() ? fact(other) : fact(key);
  };
  const std::string version = either(facts::kPackage, facts::kBuild);
  const std::int64_t cpus = analysis::number_of(known, facts::kUsableCpus).value_or(0);
  engine_name = fact(facts::kEngine);
  engine = report::join({engine_name, version.empty() ? "" : "(" + version + ")"}, " ");
  device = report::join({either(facts::kCpu, facts::kArchitecture),
                         cpus > 0 ? report::counted(static_cast<std::uint64_t>(cpus), "CPU") : ""},
                        " with ");
  for (const analysis::Gpu& gpu : summary.gpus)
    device = report::join({device, report::printable(gpu.name)}, " and ");
  model = either(facts::kModelFile, facts::kModelDescription);
  model_bytes = analysis::number_of(known, facts::kModelBytes);
  date = analysis::clock_text(summary.recording, 0).substr(0, std::size("2026-03-01") - 1);
}

std::string Provenance::text() const {
  const std::string size =
      model_bytes ? "(" + report::cell_text(*model_bytes, analysis::ColumnKind::kBytes) + ")" : "";
  return report::join({report::join({model, size}, " "), engine, device, date}, ", ");
}

report::Json Provenance::json() const {
  const auto known = [](const std::string& text) { return report::json_of(analysis::cell(text)); };
  return {{"model", known(model)},
          {"model_bytes", report::or_null(model_bytes)},
          {"engine", known(engine)},
          {"device", known(device)},
          {"date", known(date)}};
}

}  // namespace lmprof::harness
