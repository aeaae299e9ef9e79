// Builds the tables of `lmprof predict`: latencies with their intervals, and each op's share.
#include "experiment/predict/output.h"

#include <fmt/format.h>

#include "report/json_values.h"
#include "report/wording.h"

namespace lmprof::predict {
namespace {

using analysis::row;
using analysis::Table;
using report::Json;
using enum analysis::ColumnKind;

struct Named {
  const char* key;
  const char* title;
  std::optional<Figure> Prediction::*figure;
};
constexpr std::array kFigures = {
    Named{"first_token", "First token", &Prediction::first_token},
    Named{"token_latency", "A later token, on average", &Prediction::token_latency},
    Named{"last_token_latency", "The last token", &Prediction::last_token_latency},
    Named{"total", "The whole answer", &Prediction::total}};

Table op_table(const Prediction& prediction) {
  Table table{{{"op", "Op"},
               {"backend", "Back end"},
               {"prompt_ms", "Prompt ms", kMilliseconds},
               {"token_ms", "ms a later token", kMilliseconds}}};
  for (const OpShare& share : prediction.ops)
    table.rows.push_back(row(share.op, share.backend, share.prompt_ms, share.token_ms));
  return table;
}

}  // namespace

report::Document document_of(const Prediction& prediction) {
  report::Document document{"lmprof predict"};
  document.add(report::Verdict{fmt::format(
      "For a prompt of {} and an answer of {}{}", report::counted(prediction.prompt, "token"),
      prediction.generate, prediction.is_disturbed ? ", from disturbed runs" : "")});
  Table table{{{"", "Predicted"},
               {"", "ms", kMilliseconds},
               {"", "95% from", kMilliseconds},
               {"", "to", kMilliseconds}}};
  for (const Named& named : kFigures) {
    const std::optional<Figure>& figure = prediction.*named.figure;
    if (figure && (prediction.generate > 1 || named.figure == &Prediction::first_token))
      table.rows.push_back(row(named.title, figure->ms, figure->low, figure->high));
  }
  if (!table.rows.empty()) document.add(table);
  document.add_notes(prediction.notes);
  std::string basis =
      fmt::format("Fitted on {}, with prompts of up to {} tokens and contexts of up to {}.",
                  report::counted(prediction.traces, "trace"), prediction.longest_prompt,
                  std::max(prediction.deepest, prediction.longest_prompt));
  for (const std::int64_t cliff : prediction.cliffs)
    basis += fmt::format(" Batches of {} tokens or more use other back ends.", cliff);
  document.add(report::Paragraph{basis});
  if (prediction.ops.size() > 1) document.add_table("By op", op_table(prediction));
  return document;
}

std::string json_text_of(const Prediction& prediction) {
  Json root = {{"schema", report::kSchema},
               {"prompt", prediction.prompt},
               {"generate", prediction.generate}};
  for (const Named& named : kFigures) {
    const std::optional<Figure>& figure = prediction.*named.figure;
    root[named.key] = figure ? Json{{"ms", figure->ms},
                                    {"low", report::or_null(figure->low)},
                                    {"high", report::or_null(figure->high)}}
                             : Json();
  }
  root["too_far"] = prediction.is_too_far;
  root["disturbed"] = prediction.is_disturbed;
  root["disturbed_traces"] = prediction.disturbed_traces;
  root["fitted_on"] = {{"traces", prediction.traces},
                       {"longest_prompt", prediction.longest_prompt},
                       {"deepest", prediction.deepest}};
  root["cliffs"] = prediction.cliffs;
  root["ops"] = report::json_of(op_table(prediction));
  root["notes"] = prediction.notes;
  return report::text_of(root);
}

}  // namespace lmprof::predict
