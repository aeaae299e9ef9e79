// Builds the report of `lmprof tune`: the variants, their times by op and layer, and the winner.
#include "experiment/tune/output.h"

#include <fmt/format.h>

#include "report/wording.h"

namespace lmprof::tune {
namespace {

using analysis::cell;
using analysis::Table;
using report::Json;
using report::or_null;
using enum analysis::ColumnKind;

const char* name_of(Outcome outcome) {
  constexpr std::array kNames = {"dropped", "finalist", "best", "rejected", "failed"};
  return kNames[static_cast<std::size_t>(outcome)];
}

// Such as "0-3, 7".
std::string ranges_text(const std::vector<std::int32_t>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return report::join(ranges, ", ");
}

std::string mix_text(const Plan& plan, const Setting& setting) {
  std::map<std::size_t, std::vector<std::int32_t>> by_choice;
  for (const auto& [layer, choice] : setting.layers) by_choice[choice].push_back(layer);
  std::vector<std::string> parts;
  parts.reserve(by_choice.size());
  for (const auto& [choice, layers] : by_choice)
    parts.push_back(plan.parameters[plan.per_layer->parameter].choices[choice].text() + " in " +
                    ranges_text(layers));
  return report::join(parts, "; ");
}

// The variants' indices: the best first, then the finalists, then the rest by cost.
std::vector<std::size_t> in_order(const Variants& variants) {
  std::vector<std::size_t> order(variants.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&](std::size_t place) {
    const Variant& variant = variants[place];
    return std::tuple(variant.outcome != Outcome::kBest, variant.outcome != Outcome::kFinalist,
                      variant.has_failed(), variant.cost, place);
  };
  std::sort(order.begin(), order.end(),
            [&](std::size_t left, std::size_t right) { return rank(left) < rank(right); });
  return order;
}

std::string quality_text(const Variant& variant) {
  if (!variant.quality) return {};
  return fmt::format("{:.5g}", *variant.quality) +
         (variant.quality_error ? fmt::format(" +/- {:.3g}", *variant.quality_error) : "");
}

// That of the best variant, or else of the first that ran.
harness::Provenance provenance_of(const Result& result) {
  for (const std::size_t place : in_order(result.variants)) {
    if (result.variants[place].runs > 0) return result.variants[place].provenance;
  }
  return {};
}

// With several engines, the best one's name and model would pass for those of all.
std::string measured_text(const Result& result) {
  const harness::Provenance best = provenance_of(result);
  if (result.plan.programs.size() > 1)
    return best.device.empty()
               ? ""
               : "Measured on " + report::join({best.device, best.date}, ", ") + ".";
  return best.text().empty() ? "" : "Measured with " + best.text() + ".";
}

Table variant_table(const Result& result) {
  const Plan& plan = result.plan;
  const std::optional<std::int64_t> bytes = provenance_of(result).model_bytes;
  const bool has_several_sizes = std::ranges::any_of(result.variants, [&](const Variant& variant) {
    return variant.provenance.model_bytes && variant.provenance.model_bytes != bytes;
  });
  Table table{{{"", "No.", kInteger}}};
  for (const Parameter& parameter : plan.parameters) table.columns.push_back({"", parameter.name});
  table.columns.insert(table.columns.end(), {{"", "Layers"},
                                             {"", plan.objective->unit, kRate},
                                             {"", "Runs", kInteger},
                                             {"", "Memory", kBytes},
                                             {"", "Weights", kBytes},
                                             {"", plan.quality ? plan.quality->name : ""},
                                             {"", "Score", kRate},
                                             {"", "Outcome"}});
  for (const std::size_t place : in_order(result.variants)) {
    const Variant& variant = result.variants[place];
    std::vector<analysis::Value>& cells = table.rows.emplace_back(analysis::row(place + 1));
    for (std::size_t parameter = 0; parameter < plan.parameters.size(); ++parameter)
      cells.push_back(
          plan.uses(variant.setting, parameter)
              ? cell(plan.parameters[parameter].choices[variant.setting.choices[parameter]].text())
              : analysis::Value());
    const bool shows_memory = variant.memory_bytes && plan.objective->name != "memory";
    cells.insert(
        cells.end(),
        {cell(mix_text(plan, variant.setting)), cell(variant.cost), cell(variant.runs),
         shows_memory ? cell(analysis::whole_number(*variant.memory_bytes)) : analysis::Value(),
         has_several_sizes ? cell(variant.provenance.model_bytes) : analysis::Value(),
         cell(quality_text(variant)), cell(variant.score),
         cell(report::join({name_of(variant.outcome), place == 0 ? "baseline" : ""}, ", "))});
  }
  return table;
}

// Layers with the same best variant are added up.
Table contest_table(const Result& result) {
  Table table{{{"", "Where"}}};
  for (const auto& [variant, breakdown] : result.breakdowns)
    table.columns.push_back({"", fmt::format("No. {}", variant + 1), kMilliseconds});
  table.columns.push_back({"", "Best", kInteger});
  std::vector<Contest> rows;
  std::map<std::size_t, std::pair<Contest, std::vector<std::int32_t>>> layers_by_best;
  for (const Contest& contest : result.contests) {
    if (!contest.layer) {
      rows.push_back(contest);
      continue;
    }
    auto& [sum, layers] = layers_by_best[contest.best];
    for (const auto& [variant, ms] : contest.ms) sum.ms[variant] += ms;
    layers.push_back(*contest.layer);
  }
  for (const auto& [best, entry] : layers_by_best) {
    rows.push_back({(entry.second.size() > 1 ? "layers " : "layer ") + ranges_text(entry.second),
                    {},
                    entry.first.ms,
                    best});
  }
  for (const Contest& contest : rows) {
    std::vector<analysis::Value>& cells =
        table.rows.emplace_back(analysis::row(contest.op + contest.part));
    for (const auto& [variant, breakdown] : result.breakdowns)
      cells.push_back(contest.ms.contains(variant) ? cell(contest.ms.at(variant))
                                                   : analysis::Value());
    cells.push_back(contest.has_best ? cell(contest.best + 1) : analysis::Value());
  }
  return table;
}

void add_trade_off(const Result& result, report::Document& document) {
  const harness::Metric& objective = *result.plan.objective;
  report::Plot plot{
      objective.title + ", " + objective.unit,
      result.plan.quality->name +
          (result.plan.quality->is_higher_better ? "; higher is better" : "; lower is better")};
  for (std::size_t place = 0; place < result.variants.size(); ++place) {
    const Variant& variant = result.variants[place];
    if (variant.cost && variant.quality)
      plot.points.push_back(
          {*variant.cost, *variant.quality, std::to_string(place + 1), variant.is_on_front});
  }
  if (plot.points.size() < 2) return;
  std::sort(plot.points.begin(), plot.points.end(),
            [](const auto& left, const auto& right) { return left.x < right.x; });
  std::vector<std::string> front;
  for (const report::Plot::Point& point : plot.points) {
    if (point.is_on_line) front.push_back(point.label);
  }
  document.add(report::Heading{"Quality against cost"});
  document.add(plot);
  document.add(report::Paragraph{
      "The Pareto front, which no variant beats in both: " + report::join(front, ", ") + "."});
}

// Lists the rejected and failed variants, grouped by reason.
void add_setbacks(const Result& result, report::Document& document) {
  std::map<std::string, std::vector<std::int32_t>> by_reason;
  for (std::size_t place = 0; place < result.variants.size(); ++place) {
    if (!result.variants[place].is_eligible())
      by_reason[result.variants[place].reason].push_back(static_cast<std::int32_t>(place + 1));
  }
  if (!by_reason.empty()) document.add(report::Heading{"Rejected or failed"});
  for (const auto& [reason, numbers] : by_reason) {
    document.add(report::Paragraph{fmt::format("No. {}: {}.", ranges_text(numbers), reason)});
    if (const auto& log = result.variants[numbers.front() - 1].log)
      document.add(report::Code{log->log_text()});
  }
}

// Those of the best variant, and then what only the others have, which may be why they lost.
void add_findings(const Result& result, std::size_t best, report::Document& document) {
  const std::vector<std::string> own = result.breakdowns.contains(best)
                                           ? result.breakdowns.at(best).findings
                                           : std::vector<std::string>();
  std::vector<std::string> others;
  for (const auto& [variant, breakdown] : result.breakdowns) {
    for (const std::string& finding : breakdown.findings) {
      if (std::ranges::count(own, finding) == 0)
        others.push_back(fmt::format("No. {}: {}", variant + 1, finding));
    }
  }
  if (!own.empty()) document.add(report::Heading{"Findings in the best variant"});
  document.add_notes(own);
  if (!others.empty()) document.add(report::Heading{"Findings in the others"});
  document.add_notes(others);
}

std::string gain_line(const Result& result) {
  if (result.best == 0) return "That is the baseline: no other variant was shown to be better.";
  if (!result.gain) return "Its gain is unknown, since the baseline failed.";
  const stats::Shift& gain = *result.gain;
  return fmt::format("Against the baseline, on {} each: {} {}{}.",
                     report::counted(result.plan.repeats, "fresh run"), result.plan.objective->unit,
                     harness::percent_text(gain),
                     !gain.bounds           ? ", and with so few the noise is unknown"
                     : gain.excludes_zero() ? ""
                                            : ", which may be noise. More `repeats` would tell");
}

Json parameters_json(const Plan& plan, const Setting& setting) {
  Json object = Json::object();
  for (std::size_t place = 0; place < plan.parameters.size(); ++place)
    object[plan.parameters[place].name] =
        plan.uses(setting, place)
            ? Json::parse(plan.parameters[place].choices[setting.choices[place]].json)
            : Json();
  return object;
}

Json variant_json(const Result& result, std::size_t place) {
  const Variant& variant = result.variants[place];
  Json layers;
  for (const auto& [layer, choice] : variant.setting.layers)
    layers[std::to_string(layer)] =
        Json::parse(result.plan.parameters[result.plan.per_layer->parameter].choices[choice].json);
  return {{"number", place + 1},
          {"parameters", parameters_json(result.plan, variant.setting)},
          {"layers", layers},
          {"status", variant.has_failed() ? "failed" : "ok"},
          {"outcome", name_of(variant.outcome)},
          {"reason", report::json_of(cell(variant.reason))},
          {"log", variant.log ? Json(variant.log->log().string()) : Json()},
          {"runs", variant.runs},
          {"value", or_null(variant.cost)},
          {"peak_memory_bytes", or_null(variant.memory_bytes)},
          {"quality", or_null(variant.quality)},
          {"quality_error", or_null(variant.quality_error)},
          {"model_bytes", or_null(variant.provenance.model_bytes)},
          {"engine", report::json_of(cell(variant.provenance.engine))},
          {"score", or_null(variant.score)},
          {"on_pareto_front", variant.quality ? Json(variant.is_on_front) : Json()}};
}

}  // namespace

report::Document document_of(const Result& result) {
  const Plan& plan = result.plan;
  report::Document document{"lmprof tune"};
  document.add(report::Verdict{
      result.best           ? "Pass. Best: " + plan.label_of(result.variants[*result.best].setting)
      : result.is_undecided ? "Could not tell. No winner: the runs were disturbed"
                            : "Fail. No variant passed"});
  if (const std::string text = measured_text(result); !text.empty())
    document.add(report::Paragraph{text});
  document.add(report::Paragraph{fmt::format(
      "{} of {}{}. Their traces and logs are in {}.", report::counted(result.runs, "run"),
      report::counted(result.variants.size(), "variant"),
      result.runs < result.exhaustive_runs
          ? fmt::format(", where an exhaustive search takes {}", result.exhaustive_runs)
          : "",
      result.folder.string())});
  document.add_notes(result.notes);
  document.add_table("Variants, by " + plan.objective->name, variant_table(result));
  add_setbacks(result, document);
  const bool is_by_part = !result.contests.empty() && !result.contests.front().part.empty();
  document.add_table(fmt::format("By {}, in ms a token, from one run each",
                                 is_by_part ? "part of the model" : "op and layer"),
                     contest_table(result));
  if (plan.quality) add_trade_off(result, document);
  if (!result.best) return document;

  add_findings(result, *result.best, document);
  document.add(report::Heading{"The winning command"});
  document.add(report::Paragraph{gain_line(result)});
  const std::optional<Build>& build = result.variants[*result.best].build;
  document.add(report::Code{
      report::join({build ? "# built by: " + build->command.typed() : "", result.command}, "\n")});
  return document;
}

std::string json_text_of(const Result& result) {
  Json root = {{"schema", report::kSchema},
               {"objective", result.plan.objective->name},
               {"unit", result.plan.objective->unit},
               {"result", result.best           ? "pass"
                          : result.is_undecided ? "undecided"
                                                : "fail"},
               {"measured_on", provenance_of(result).json()},
               {"quality_name", result.plan.quality ? Json(result.plan.quality->name) : Json()},
               {"best", nullptr}};
  if (result.best) {
    Json& best = root["best"] = variant_json(result, *result.best);
    const std::optional<Build>& build = result.variants[*result.best].build;
    best["command"] = result.command;
    best["build_command"] = build ? Json(build->command.typed()) : Json();
    best["against_baseline"] = nullptr;
    if (result.gain) harness::add_shift(best["against_baseline"], "percent", *result.gain);
  }
  root["variants"] = Json::array();
  for (std::size_t place = 0; place < result.variants.size(); ++place)
    root["variants"].push_back(variant_json(result, place));
  root["parts"] = Json::array();
  for (const Contest& contest : result.contests) {
    Json ms;
    for (const auto& [variant, value] : contest.ms) ms[std::to_string(variant + 1)] = value;
    root["parts"].push_back({{"op", report::json_of(cell(contest.op))},
                             {"layer", or_null(contest.layer)},
                             {"best", contest.has_best ? Json(contest.best + 1) : Json()},
                             {"ms_per_token", ms},
                             {"part", report::json_of(cell(contest.part))}});
  }
  root["runs"] = result.runs;
  root["disturbed_runs"] = result.disturbed_runs;
  root["exhaustive_runs"] = result.exhaustive_runs;
  root["folder"] = result.folder.string();
  root["notes"] = result.notes;
  return report::text_of(root);
}

}  // namespace lmprof::tune
