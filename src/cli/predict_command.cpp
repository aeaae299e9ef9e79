// `lmprof predict`: reads the batch costs of the given traces and writes the predicted latencies.
#include "cli/experiment_commands.h"
#include "cli/opened_trace.h"
#include "experiment/predict/calm_fit.h"
#include "experiment/predict/output.h"

namespace lmprof::cli {

int run_predict(const PredictOptions& options) {
  std::vector<std::filesystem::path> paths;
  for (const std::string& named : options.traces) {
    for (const std::filesystem::path& path : traces_at(named)) paths.push_back(path);
  }
  refuse_repeats(paths);
  options.destination.check(paths);
  std::vector<predict::NamedCosts> traces;
  for (const std::filesystem::path& path : paths) {
    const OpenedTrace opened(path);
    trace::Reader reader(opened.path());
    traces.push_back({path, analysis::cost_batches(reader)});
  }
  const predict::Prediction prediction =
      predict::predict_from(traces, options.prompt, options.generate);
  options.destination.write(document_of(prediction), json_text_of(prediction));
  return 0;
}

}  // namespace lmprof::cli
