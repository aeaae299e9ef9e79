// Builds the verdict of `lmprof diff` and its tables of metrics, causes and differences in setup.
#include "experiment/diff/output.h"

#include <fmt/format.h>

#include <algorithm>

#include "experiment/harness/metrics.h"
#include "report/text_table.h"
#include "report/wording.h"

namespace lmprof::diff {
namespace {

using analysis::row;
using analysis::Table;
using report::figure;
using report::Json;
using stats::Verdict;
using enum analysis::ColumnKind;

const char* name_of(Piece::Kind kind) {
  constexpr std::array kNames = {"phase", "step", "part", "op", "layer", "kernel", "function"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string verdict_word(const Change& change) {
  if (!change.is_time && change.verdict == Verdict::kFaster) return "lower";
  if (!change.is_time && change.verdict == Verdict::kSlower) return "higher";
  return std::string(stats::name_of(change.verdict));
}

std::string verdict_line(const Comparison& comparison) {
  const Change& change = comparison.headline;
  std::string word = verdict_word(change);
  word[0] = static_cast<char>(std::toupper(word[0]));
  if (change.verdict == Verdict::kSame)
    word += fmt::format(", within {:g}%", comparison.question.tolerance_percent);
  std::string title = change.title;
  title[0] = static_cast<char>(std::tolower(title[0]));
  return fmt::format("{}: {}{} {}", word, title, change.is_time ? " time" : "",
                     harness::percent_text(change.percent));
}

std::string gate_line(const Comparison& comparison) {
  const double limit = comparison.question.fail_above_percent.value_or(0);
  const stats::Shift& percent = comparison.headline.percent;
  const std::optional<stats::Shift::Bounds>& plausible = comparison.headline.plausible;
  const std::string range =
      plausible ? fmt::format("From these two runs, the change may be {:+.0f}% to {:+.0f}%. ",
                              plausible->low, plausible->high)
                : "";
  if (comparison.gate() == Gate::kFailed)
    return fmt::format("{}That is above the limit of {:g}%.", range, limit);
  if (comparison.gate() == Gate::kUndecided) {
    return fmt::format("{}The limit of {:g}% can't be judged: it takes more runs{}.", range, limit,
                       percent.extremes ? ", on a quiet machine" : "");
  }
  if (percent.bounds && percent.bounds->high > limit)
    return fmt::format("It passes, but a change above the limit of {:g}% is not ruled out.", limit);
  return fmt::format("{}That is within the limit of {:g}%.", range, limit);
}

Table change_table(const Comparison& comparison) {
  Table table{{{"", "Metric"},
               {"", "Base", kRate},
               {"", "New", kRate},
               {"", "Unit"},
               {"", "Change"},
               {"", "Verdict"}}};
  for (const Change& change : comparison.changes) {
    table.rows.push_back(row(change.title, change.base, change.now, change.unit,
                             harness::percent_text(change.percent),
                             change.percent.bounds ? verdict_word(change) : ""));
  }
  return table;
}

std::string place_of(const Piece& piece) {
  const std::string layer = piece.layer ? fmt::format("layer {}", *piece.layer) : "";
  if (piece.kind == Piece::Kind::kPhase) return piece.name.empty() ? "the whole phase" : piece.name;
  if (piece.kind == Piece::Kind::kFunction) return piece.name + "()";
  return report::join({piece.name, layer}, ", ");
}

std::string change_text(const stats::Shift& ms) {
  const auto with_sign = [](double value) {
    return std::abs(value) < 0.0005 ? "0" : (value > 0 ? "+" : "") + figure(value);
  };
  return with_sign(ms.value) + (ms.bounds ? fmt::format(" [{}, {}]", with_sign(ms.bounds->low),
                                                        with_sign(ms.bounds->high))
                                          : "");
}

Table cause_table(const Comparison& comparison) {
  Table table{{{"", "Phase"},
               {"", "Where"},
               {"", "Base", kMilliseconds},
               {"", "Change"},
               {"", "Of all change", kPercent}}};
  for (const Cause& cause : comparison.causes) {
    // The table of parts has those.
    if (cause.piece.kind == Piece::Kind::kPart && comparison.is_between_engines()) continue;
    table.rows.push_back(row(cause.piece.phase, place_of(cause.piece), cause.base_ms,
                             change_text(cause.ms), cause.percent_of_change));
  }
  return table;
}

std::string engine_of(const Comparison& comparison, Winner side) {
  if (side == Winner::kNeither) return {};
  return (side == Winner::kBase ? comparison.base : comparison.now).engine_name;
}

// Such as "For a token of decode, A wins in the mlp (2.10 ms); B wins in sampling (0.400 ms)."
std::string winners_text(const Comparison& comparison, const std::string& phase) {
  std::vector<std::string> clauses;
  for (const Winner side : {Winner::kNew, Winner::kBase}) {
    std::multimap<double, std::string, std::greater<>> by_gain;
    for (const PartChange& change : comparison.parts) {
      if (change.phase == phase && change.winner == side && change.ms)
        by_gain.emplace(std::abs(change.ms->value), change.part);
    }
    std::vector<std::string> wins;
    for (const auto& [ms, part] : by_gain) {
      const bool is_place = part == harness::kOutsideOps || part == harness::kBetweenPhases;
      const char* lead = is_place ? "" : harness::is_named_part(part) ? "in the " : "in ";
      wins.push_back(fmt::format("{}{} ({} ms)", lead, part, figure(ms)));
    }
    if (!wins.empty())
      clauses.push_back(engine_of(comparison, side) + " wins " + report::join(wins, ", "));
  }
  if (clauses.empty()) return {};
  return fmt::format("For a token of {}, {}.", phase, report::join(clauses, "; "));
}

void add_parts(const Comparison& comparison, report::Document& document) {
  Table table{{{"", "Phase"},
               {"", "Part"},
               {"", "Base", kMilliseconds},
               {"", "New", kMilliseconds},
               {"", "Change"},
               {"", "Faster"}}};
  for (const PartChange& change : comparison.parts) {
    table.rows.push_back(row(change.phase, change.part, change.base_ms, change.new_ms,
                             change.ms ? change_text(*change.ms) : "",
                             engine_of(comparison, change.winner)));
  }
  document.add_table("Parts of the model, in ms a token", table);
  for (const char* phase : {analysis::kDecode, analysis::kPrefill}) {
    if (const std::string text = winners_text(comparison, phase); !text.empty())
      document.add(report::Paragraph{text});
  }
}

Json parts_json(const Comparison& comparison) {
  Json parts = Json::array();
  for (const PartChange& change : comparison.parts) {
    Json item = {{"phase", change.phase},
                 {"part", change.part},
                 {"base_ms", report::or_null(change.base_ms)},
                 {"new_ms", report::or_null(change.new_ms)},
                 {"change_ms", nullptr},
                 {"low", nullptr},
                 {"high", nullptr},
                 {"faster", nullptr}};
    if (change.ms) harness::add_shift(item, "change_ms", *change.ms);
    if (change.winner != Winner::kNeither)
      item["faster"] = change.winner == Winner::kBase ? "base" : "new";
    parts.push_back(std::move(item));
  }
  return parts;
}

Table difference_table(const Comparison& comparison) {
  Table table{{{"what", "What"}, {"base", "Base"}, {"new", "New"}}};
  for (const Difference& difference : comparison.differences)
    table.rows.push_back(row(difference.what, difference.base, difference.now));
  return table;
}

// The table for people. A long value, such as a shell script, is shown from near where the two
// sides first differ.
Table brief_difference_table(const Comparison& comparison) {
  constexpr std::size_t kWidest = 44;
  constexpr std::size_t kContext = 12;
  Table table = difference_table({});
  for (const auto& [what, base, now] : comparison.differences) {
    std::size_t skipped = 0;
    const auto alike =
        static_cast<std::size_t>(std::ranges::mismatch(base, now).in1 - base.begin());
    if (std::max(base.size(), now.size()) > kWidest && alike > 2 * kContext)
      skipped = alike - kContext;
    while (skipped > 0 && (base[skipped] & 0xc0) == 0x80) --skipped;
    const auto brief = [&](const std::string& value) {
      return report::without_middle((skipped > 0 ? "..." : "") + value.substr(skipped), kWidest);
    };
    table.rows.push_back(row(report::shortened(what, kWidest), brief(base), brief(now)));
  }
  return table;
}

}  // namespace

report::Document document_of(const Comparison& comparison) {
  report::Document document{"lmprof diff"};
  // By Gate.
  constexpr std::array kOutcomes = {"", "Pass. ", "Fail. ", "Could not tell. "};
  document.add(report::Verdict{kOutcomes.at(static_cast<std::size_t>(comparison.gate())) +
                               verdict_line(comparison)});
  document.add(report::Paragraph{
      report::join({comparison.question.fail_above_percent ? gate_line(comparison) : "",
                    fmt::format("{} of the base and {} of the new{}.",
                                report::counted(comparison.base_runs, "run"), comparison.new_runs,
                                comparison.is_interleaved ? ", interleaved" : ""),
                    comparison.headline.percent.bounds ? "Brackets hold 95% intervals." : ""},
                   " ")});
  const std::string base = comparison.base.text();
  const std::string now = comparison.now.text();
  if (!base.empty() || !now.empty())
    document.add(base == now ? report::List{{"Both: " + base}}
                             : report::List{{"Base: " + base, "New: " + now}});
  document.add_notes(comparison.notes);
  document.add(change_table(comparison));
  const bool is_per_token =
      comparison.headline.metric != kKernelTime && comparison.headline.metric != kRunTime;
  document.add_table(is_per_token ? "Where it changed, in ms a token" : "Where it changed, in ms",
                     cause_table(comparison));
  if (comparison.is_between_engines()) add_parts(comparison, document);
  document.add_table("What differs in the setup", brief_difference_table(comparison));
  return document;
}

report::Document document_of_failure(const std::string& cause) {
  report::Document document{"lmprof diff"};
  document.add(report::Verdict{"Could not tell: nothing was compared"});
  document.add(report::Paragraph{"The cause: " + cause + "."});
  return document;
}

std::string json_text_of_failure(const std::string& cause) {
  return report::text_of(Json{{"schema", report::kSchema},
                              {"result", "error"},
                              {"above_limit", nullptr},
                              {"notes", {cause}}});
}

std::string json_text_of(const Comparison& comparison) {
  Json root = {{"schema", report::kSchema},
               {"verdict", stats::name_of(comparison.headline.verdict)},
               {"metric", comparison.headline.metric}};
  harness::add_shift(root, "percent", comparison.headline.percent);
  root["runs"] = {{"base", comparison.base_runs}, {"new", comparison.new_runs}};
  root["interleaved"] = comparison.is_interleaved;
  root["disturbed_runs"] = comparison.disturbed_runs;
  const Gate gate = comparison.gate();
  root["above_limit"] =
      gate == Gate::kFailed || gate == Gate::kPassed ? Json(gate == Gate::kFailed) : Json();
  root["result"] = gate == Gate::kNone ? Json()
                                       : Json(gate == Gate::kPassed   ? "pass"
                                              : gate == Gate::kFailed ? "fail"
                                                                      : "undecided");
  root["measured_on"] = {{"base", comparison.base.json()}, {"new", comparison.now.json()}};
  root["metrics"] = Json::object();
  for (const Change& change : comparison.changes) {
    Json& item = root["metrics"][change.metric] = {{"verdict", stats::name_of(change.verdict)},
                                                   {"unit", change.unit},
                                                   {"base", change.base},
                                                   {"new", change.now}};
    harness::add_shift(item, "percent", change.percent);
  }
  root["causes"] = Json::array();
  for (const Cause& cause : comparison.causes) {
    Json item = {{"kind", name_of(cause.piece.kind)},
                 {"phase", report::json_of(analysis::cell(cause.piece.phase))},
                 {"name", report::json_of(analysis::cell(cause.piece.name))},
                 {"layer", report::or_null(cause.piece.layer)},
                 {"base_ms", cause.base_ms},
                 {"percent_of_change", report::or_null(cause.percent_of_change)}};
    harness::add_shift(item, "change_ms", cause.ms);
    root["causes"].push_back(std::move(item));
  }
  root["parts"] = parts_json(comparison);
  root["setup"] = report::json_of(difference_table(comparison));
  root["notes"] = comparison.notes;
  return report::text_of(root);
}

}  // namespace lmprof::diff
