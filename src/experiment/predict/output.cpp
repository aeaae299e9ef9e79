// Builds the tables of `lmprof predict`: latencies with their intervals, and each op's share.
#include "experiment/predict/output.h"

#include <fmt/format.h>

#include <filesystem>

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

Json json_of(const std::optional<Figure>& figure) {
  if (!figure) return nullptr;
  return {{"ms", figure->ms},
          {"low", report::or_null(figure->low)},
          {"high", report::or_null(figure->high)}};
}

std::string size_text(double bytes) {
  return report::cell_text(analysis::whole_number(bytes), kBytes);
}

std::string verdict_of(const WhatIf& answer) {
  const std::string name =
      report::printable(std::filesystem::path(answer.question.model).filename().string()) +
      (answer.question.weight_type ? " in " + *answer.question.weight_type : "");
  if (!answer.needed_bytes || !answer.device_bytes) return "For " + name;
  return fmt::format("{} {}: it needs {} of the device's {}", name,
                     answer.fits() == true ? "fits" : "does not fit",
                     size_text(*answer.needed_bytes), size_text(*answer.device_bytes));
}

}  // namespace

report::Document document_of(const WhatIf& answer) {
  const Question& asked = answer.question;
  report::Document document{"lmprof predict"};
  document.add(report::Verdict{verdict_of(answer)});
  Table table{
      {{"", "Predicted"}, {"", "About", kRate}, {"", "95% from", kRate}, {"", "to", kRate}}};
  if (const std::optional<Figure>& first = answer.first_token)
    table.rows.push_back(row("First token, ms", first->ms, first->low, first->high));
  const auto divided = [](double above, std::optional<double> below) {
    return below ? std::optional(above / *below) : std::nullopt;
  };
  if (const std::optional<Figure>& token = answer.token_latency)
    table.rows.push_back(row("Decode, tokens/s", 1000 / token->ms, divided(1000, token->high),
                             divided(1000, token->low)));
  const auto mebibytes = [](std::optional<double> bytes) {
    return bytes ? std::optional(*bytes / (1 << 20)) : std::nullopt;
  };
  if (const std::optional<Size>& peak = answer.peak)
    table.rows.push_back(row("Peak memory, MiB", mebibytes(peak->bytes), mebibytes(peak->low),
                             mebibytes(peak->high)));
  if (!table.rows.empty()) document.add(table);
  document.add(report::Paragraph{fmt::format(
      "For a prompt of {} tokens and an answer of {}, from {}. The weights take {}, and a {} KV "
      "cache of {} tokens {}.",
      asked.prompt.value_or(0), asked.generate.value_or(0), report::counted(answer.traces, "trace"),
      size_text(answer.weight_bytes), asked.cache_type.value_or(""), asked.context.value_or(0),
      size_text(answer.cache_bytes))});
  document.add_notes(answer.notes);
  if (answer.commands.empty()) return document;
  document.add(report::Paragraph{
      "Measure what is missing with any model of 100M weights or more, and add its trace:"});
  document.add(report::Code{report::join(answer.commands, "\n")});
  return document;
}

std::string json_text_of(const WhatIf& answer) {
  using report::or_null;
  const Question& asked = answer.question;
  const std::optional<Size>& peak = answer.peak;
  return report::text_of(Json{{"schema", report::kSchema},
                              {"prompt", or_null(asked.prompt)},
                              {"generate", or_null(asked.generate)},
                              {"context", or_null(asked.context)},
                              {"cache_type", or_null(asked.cache_type)},
                              {"first_token", json_of(answer.first_token)},
                              {"token_latency", json_of(answer.token_latency)},
                              {"peak_memory", peak ? Json{{"bytes", peak->bytes},
                                                          {"low", or_null(peak->low)},
                                                          {"high", or_null(peak->high)}}
                                                   : Json()},
                              {"weights_bytes", answer.weight_bytes},
                              {"kv_cache_bytes", answer.cache_bytes},
                              {"needed_bytes", or_null(answer.needed_bytes)},
                              {"device_bytes", or_null(answer.device_bytes)},
                              {"fits", or_null(answer.fits())},
                              {"notes", answer.notes},
                              {"commands", answer.commands}});
}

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
    root[named.key] = json_of(prediction.*named.figure);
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
