// `lmprof predict`: reads the batch costs of the given traces and writes the predicted latencies.
#include "cli/experiment_commands.h"
#include "cli/opened_trace.h"
#include "experiment/harness/disturbance.h"
#include "experiment/harness/metrics.h"
#include "experiment/predict/calm_fit.h"
#include "experiment/predict/output.h"

namespace lmprof::cli {
namespace {

void refuse_thinned(const analysis::Summary& summary, const std::filesystem::path& path) {
  if (summary.is_thinned)
    throw std::runtime_error(
        path.string() + ": --keep has dropped some of its ops. Record a short run without it.");
}

int predict_other_model(const PredictOptions& options,
                        const std::vector<std::filesystem::path>& paths) {
  options.destination.check({options.question.model});
  std::vector<predict::Rates> calm;
  std::vector<predict::Rates> all;
  std::vector<std::string> causes;
  for (const std::filesystem::path& path : paths) {
    const analysis::Summary summary = harness::summary_of(OpenedTrace(path).path());
    refuse_thinned(summary, path);
    all.push_back(predict::rates_in(path, summary));
    const std::string cause = harness::Disturbance(summary).cause();
    cause.empty() ? calm.push_back(all.back()) : causes.push_back(cause);
  }
  predict::WhatIf answer = predict::predict_model(calm.empty() ? all : calm, options.question);
  if (!causes.empty())
    answer.notes.push_back(
        harness::disturbed_text(causes, "trace") +
        (calm.empty() ? " The times are likely too high." : " Those are left out."));
  for (std::optional<predict::Figure>* figure : {&answer.first_token, &answer.token_latency}) {
    if (*figure && calm.empty()) *figure = predict::Figure{(*figure)->ms};
  }
  options.destination.write(document_of(answer), json_text_of(answer));
  return 0;
}

}  // namespace

int run_predict(const PredictOptions& options) {
  std::vector<std::filesystem::path> paths;
  for (const std::string& named : options.traces) {
    for (const std::filesystem::path& path : traces_at(named)) paths.push_back(path);
  }
  refuse_repeats(paths);
  options.destination.check(paths);
  if (!options.question.model.empty()) return predict_other_model(options, paths);
  std::vector<predict::NamedCosts> traces;
  for (const std::filesystem::path& path : paths) {
    const OpenedTrace opened(path);
    trace::Reader reader(opened.path());
    traces.push_back({path, analysis::cost_batches(reader)});
    refuse_thinned(traces.back().costs.summary, path);
  }
  const predict::Prediction prediction =
      predict::predict_from(traces, options.question.prompt, options.question.generate);
  options.destination.write(document_of(prediction), json_text_of(prediction));
  return 0;
}

}  // namespace lmprof::cli
