// Formats the accuracy and overhead tables of `lmprof validate`, and its conclusion.
#include "experiment/validate/output.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "report/text_table.h"
#include "report/wording.h"

namespace lmprof::validate {
namespace {

using Json = nlohmann::ordered_json;
using report::Align;
using report::TextRow;

const char* name_of(Status status) {
  constexpr std::array kNames = {"pass", "fail", "biased", "unresolved"};
  return kNames.at(static_cast<std::size_t>(status));
}

double alpha_of(double error) { return 100 * (1 - error); }

// An infinite bound of the interval is written as null.
Json json_of(const Overhead& row) {
  return {
      {"level", row.level},           {"phase", row.phase},
      {"percent", row.percent.value}, {"low", row.percent.low()},
      {"high", row.percent.high()},   {"method", row.is_paired ? "paired tokens" : "whole runs"},
      {"base_ms", row.base_ms},       {"samples", row.percent.samples},
      {"resolved", row.is_resolved()}};
}

Json json_of(const Accuracy& row) {
  constexpr std::array kKinds = {"phase", "delay", "kernel"};
  const Agreement& agreement = row.agreement;
  return {{"name", row.name},
          {"measured_ms", agreement.measured_ms},
          {"truth_ms", agreement.truth_ms},
          {"alpha", agreement.alpha()},
          {"epsilon", agreement.epsilon()},
          {"alpha_low", alpha_of(agreement.largest_error())},
          {"alpha_high", alpha_of(agreement.smallest_error())},
          {"kind", kKinds.at(static_cast<std::size_t>(row.kind))},
          {"op", row.op ? Json(*row.op) : Json()},
          {"duplicates_alpha", row.of_duplicates ? Json(row.of_duplicates->alpha()) : Json()},
          {"samples", agreement.error.samples},
          {"status", name_of(row.status)},
          {"in_verdict", row.is_in_verdict}};
}

std::string interval(double low, double high) {
  return std::isfinite(low) ? fmt::format("[{:.2f}, {:.2f}]", low, high) : "unknown";
}

void write_table(std::ostream& out, const std::vector<TextRow>& rows, std::size_t left_columns) {
  if (rows.size() < 2) return;
  std::vector<Align> aligns(rows[0].size(), Align::kRight);
  std::fill_n(aligns.begin(), left_columns, Align::kLeft);
  aligns.back() = Align::kLeft;
  for (const std::string& line : report::align_columns(rows, aligns)) out << line << '\n';
  out << '\n';
}

void write_accuracy(std::ostream& out, const Validation& validation) {
  // In the order of Accuracy::Kind.
  std::array<std::vector<TextRow>, 3> tables;
  tables[0] = {{"Phase", "lmprof ms", "Engine's ms", "α", "95% interval", "ε★", ""}};
  tables[1] = {{"Delay in", "lmprof us", "Planted us", "α", "95% interval", "ε★", ""}};
  tables[2] = {
      {"Duplicates of", "lmprof us", "Added us", "α", "95% interval", "ε★", "Copies' α", ""}};
  for (const Accuracy& row : validation.accuracy) {
    const Agreement& agreement = row.agreement;
    const double scale = row.kind == Accuracy::Kind::kPhase ? 1 : 1000;
    TextRow cells = {
        report::shortened(
            report::printable(row.name + (row.op && row.op != row.name ? " " + *row.op : "")), 28),
        report::figure(agreement.measured_ms * scale),
        report::figure(agreement.truth_ms * scale),
        fmt::format("{:.2f}", agreement.alpha()),
        interval(alpha_of(agreement.largest_error()), alpha_of(agreement.smallest_error())),
        fmt::format("{:.2f}", agreement.epsilon())};
    if (row.of_duplicates) cells.push_back(fmt::format("{:.2f}", row.of_duplicates->alpha()));
    cells.push_back(
        fmt::format(fmt::runtime(row.is_in_verdict ? "{}" : "({})"), name_of(row.status)));
    tables.at(static_cast<std::size_t>(row.kind)).push_back(std::move(cells));
  }
  for (const std::vector<TextRow>& table : tables) write_table(out, table, 1);
}

void write_overhead(std::ostream& out, const Validation& validation) {
  std::vector<TextRow> rows = {
      {"Overhead on", "Level", "Of ms", "Percent", "95% interval", "Rounds", ""}};
  const auto add = [&](const Overhead& row, const char* remark) {
    rows.push_back({row.phase, row.level, report::figure(row.base_ms),
                    fmt::format("{:+.2f}", row.percent.value),
                    interval(row.percent.low(), row.percent.high()),
                    std::to_string(row.percent.samples), remark});
  };
  if (validation.control) add(*validation.control, "control: must contain 0");
  for (const Overhead& row : validation.overhead)
    add(row, row.is_resolved() ? "" : "too noisy to resolve");
  write_table(out, rows, 2);
}

std::string conclusion(const Validation& validation) {
  if (validation.lost_events > 0)
    return fmt::format("Fail: {} events were lost. `lmprof record` on the same command says where.",
                       validation.lost_events);
  if (validation.verdict() == Status::kPass && validation.accuracy.empty())
    return "The overhead is resolved. Accuracy was not checked.";
  if (validation.verdict() == Status::kPass)
    return "Pass: what could be checked agrees with the ground truth.";
  if (validation.verdict() == Status::kFail)
    return "Fail: lmprof's times differ from the ground truth by more than noise explains. Don't "
           "rely on them here.";
  return "Unresolved: the machine was too noisy, or the run too short, to resolve every figure. "
         "Stop other work, or raise --budget.";
}

}  // namespace

void write_json(std::ostream& out, const Validation& validation) {
  Json all = {{"schema", 1},
              {"verdict", name_of(validation.verdict())},
              {"accuracy", Json::array()},
              {"overhead", Json::array()},
              {"control", validation.control ? json_of(*validation.control) : Json()},
              {"lost_events", validation.lost_events},
              {"notes", validation.notes}};
  for (const Accuracy& row : validation.accuracy) all["accuracy"].push_back(json_of(row));
  for (const Overhead& row : validation.overhead) all["overhead"].push_back(json_of(row));
  out << all.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void write_text(std::ostream& out, const Validation& validation) {
  constexpr std::size_t kWidth = 80;
  write_accuracy(out, validation);
  write_overhead(out, validation);
  std::vector<std::string> lines = validation.notes;
  if (std::any_of(validation.accuracy.begin(), validation.accuracy.end(),
                  [](const Accuracy& row) { return row.status == Status::kBiased; })) {
    lines.emplace_back(
        "Biased: the truth is, since duplicates find their data in the cache and, on a GPU, have "
        "gaps between "
        "them. lmprof timed the copies themselves correctly.");
  }
  if (!std::ranges::all_of(validation.accuracy, &Accuracy::is_in_verdict))
    lines.emplace_back("A status in brackets is only for comparison, and no part of the verdict.");
  lines.push_back(conclusion(validation));
  for (const std::string& line : lines)
    out << report::wrap(report::printable(line), kWidth) << '\n';
}

}  // namespace lmprof::validate
