#include "report/html/page_data.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <unordered_map>

#include "analysis/charts.h"
#include "analysis/overview.h"
#include "analysis/tables.h"
#include "report/sentences/caveats.h"
#include "report/sentences/resources.h"
#include "report/sentences/results.h"
#include "report/sentences/setup.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

using namespace analysis;
using Json = nlohmann::json;

// These keep the page small. The charted scopes share them.
constexpr std::size_t kMostKernels = 16'000;
constexpr std::size_t kMostRequests = 2'000;
constexpr std::size_t kMostMarkers = 2'000;
constexpr std::size_t kMostTrendPoints = 8'000;
constexpr std::size_t kMostRooflineKernels = 4'000;

Json text(std::string_view raw) { return printable(raw); }

// A C++ template's name can run to pages.
std::string shortened(std::string_view raw) {
  std::size_t length = 400;
  std::string name = printable(raw);
  if (name.size() <= length) return name;
  while ((name[length] & 0xc0) == 0x80) --length;
  return name.substr(0, length) + "…";
}

// With a digit or two more than the page shows.
Json number(double value) {
  if (!std::isfinite(value)) return nullptr;
  const double size = std::abs(value);
  const double scale = size >= 1 ? 1e4 : size >= 1e-3 ? 1e6 : 1e9;
  return std::round(value * scale) / scale;
}
Json number(std::optional<double> value) { return value ? number(*value) : Json(); }

template <class Items, class Convert>
Json list(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

// Tables and timelines repeat their names, so they hold places in this list.
class Names {
 public:
  std::size_t operator[](const std::string& name) {
    const auto [entry, is_new] = places_.try_emplace(name, all_.size());
    if (is_new) all_.push_back(shortened(name));
    return entry->second;
  }
  const std::vector<std::string>& all() const { return all_; }

 private:
  std::unordered_map<std::string, std::size_t> places_;
  std::vector<std::string> all_;
};

Json table_data(const Table& whole, Names& names) {
  if (whole.rows.empty()) return nullptr;
  const Table table = without_idle_columns(whole);
  Json rows = Json::array();
  for (const std::vector<Value>& row : table.rows) {
    Json& cells = rows.emplace_back(Json::array());
    for (std::size_t place = 0; place < row.size(); ++place) {
      const Value& value = row[place];
      if (value == Value()) {
        cells.push_back(nullptr);
      } else if (table.columns[place].kind == ColumnKind::kText) {
        cells.push_back(names[cell_text(value, ColumnKind::kText)]);
      } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
        cells.push_back(*integer);
      } else if (const auto* real = std::get_if<double>(&value)) {
        cells.push_back(number(*real));
      } else {
        cells.push_back(text(std::get<std::string>(value)));
      }
    }
  }
  const auto column_data = [](const Column& column) {
    const ColumnKind kind = column.kind;
    return Json{{"key", column.key},
                {"title", column.title},
                {"kind", kind == ColumnKind::kText      ? "text"
                         : kind == ColumnKind::kInteger ? "integer"
                         : kind == ColumnKind::kPercent ? "percent"
                         : kind == ColumnKind::kBytes   ? "bytes"
                         : kind == ColumnKind::kNumber  ? "number"
                                                        : "figure"}};
  };
  return {{"columns", list(table.columns, column_data)}, {"rows", std::move(rows)}};
}

// Of a table whose first column is the segment.
Table rows_in(const Table& table, const Scope& scope) {
  Table part{table.columns};
  for (const std::vector<Value>& row : table.rows) {
    if (scope.segment && row[0] != Value(std::int64_t{*scope.segment})) continue;
    part.rows.emplace_back(row)[0] = {};
  }
  return part;
}

Json longest_rows(Table table, std::size_t most, Names& names) {
  const std::size_t count = table.rows.size();
  if (count == 0) return nullptr;
  if (count > most) {
    std::size_t total = 0;
    while (table.columns.at(total).key != "total_ms") ++total;
    std::stable_sort(
        table.rows.begin(), table.rows.end(),
        [&](const auto& left, const auto& right) { return left[total] > right[total]; });
    table.rows.resize(most);
  }
  return {{"table", table_data(table, names)}, {"left_out", count - table.rows.size()}};
}

Json headline_data(const Headline& line) {
  return {{"label", line.label}, {"value", line.value}, {"detail", line.detail}};
}

Json finding_data(const Finding& finding) {
  return {{"id", text(finding.id)},
          {"segment", finding.segment},
          {"title", text(finding.title)},
          {"message", text(finding.message)},
          {"advice", text(finding.advice)},
          {"cost", cost_text(finding)},
          {"percent", number(finding.cost_percent)}};
}

Json demand_data(const Demand& demand) {
  if (!demand.is_known()) return nullptr;
  return {{"gflops", number(demand.gflops_per_second())},
          {"gigabytes", number(demand.gigabytes_per_second())},
          {"percent", number(demand.percent_of_limit())},
          {"memory_bound", demand.is_memory_bound()}};
}

Json roof_data(const Roof& roof) {
  if (roof.gb_per_second <= 0) return nullptr;
  return {{"gigabytes", number(roof.gb_per_second)},
          {"float_gflops", number(roof.float_gflops)},
          {"int8_gops", number(roof.int8_gops)},
          {"cores", roof.cores}};
}

Json phase_data(const PhaseTotal& phase) {
  constexpr std::size_t kMostSteps = 6;
  const TimeSplit& split = phase.split;
  const std::span steps(phase.steps.data(), std::min(phase.steps.size(), kMostSteps));
  return {{"name", text(phase.name)},
          {"count", phase.count},
          {"tokens", phase.tokens},
          {"ms", number(phase.total_ms)},
          {"estimated", phase.estimated},
          {"rate", number(phase.tokens_per_second)},
          {"best_rate", number(phase.best_tokens_per_second)},
          {"demand", demand_data(phase.demand)},
          {"roof", roof_data(phase.demand.roof)},
          {"parts", list(std::array{split.kernels_ms, split.transfers_ms, split.device_idle_ms,
                                    split.host_ms, split.unobserved_ms},
                         [](double ms) { return number(ms); })},
          {"steps", list(steps, [](const NamedTotal& step) {
             return Json{{"name", shortened(step.name)}, {"ms", number(step.total_ms)}};
           })}};
}

Json op_data(const TopOps& group) {
  return {{"phase", phase_text(group.phase)}, {"ops", list(group.ops, [](const OpTotal& op) {
                                                 return Json{
                                                     {"name", shortened(op.op)},
                                                     {"backend", text(op.backend)},
                                                     {"count", op.count},
                                                     {"ms", number(op.total_ms)},
                                                     {"ms_per_token", number(op.ms_per_token)},
                                                     {"percent", number(op.percent)},
                                                     {"demand", demand_data(op.demand)}};
                                               })}};
}

Json roofline_kernels(const Totals& totals, std::size_t most, Names& names) {
  Json rows = Json::array();
  for (const KernelTotal& kernel : totals.kernels) {
    const Demand& demand = kernel.demand;
    if (rows.size() == most) break;
    if (!demand.is_known() || demand.flops <= 0 || demand.bytes <= 0) continue;
    rows.push_back({names[phase_text(kernel.phase)], names[kernel.op.value_or(kernel.name)],
                    number(demand.gflops_per_second()), number(demand.gigabytes_per_second())});
  }
  return rows;
}

Json trend_data(const TrendPoint& point) {
  return {number(point.end_ms),        point.slowest_token,   point.tokens,
          point.follows_gap,           number(point.min_ms),  number(point.median_ms),
          number(point.max_ms),        number(point.cpu_mhz), number(point.gpu_mhz),
          number(point.temperature_c), number(point.watts)};
}

Json depth_data(const DepthPoint& point) {
  return {point.first_depth,    point.last_depth,        point.tokens,
          number(point.p25_ms), number(point.median_ms), number(point.p75_ms)};
}

Json heat_data(const HeatMap& map) {
  const auto row_data = [](const HeatMap::Row& row) {
    return Json{{"name", shortened(row.name)},
                {"total", number(row.total_ms)},
                {"outside", number(row.outside_ms)},
                {"ms", list(row.ms, [](std::optional<double> ms) { return number(ms); })}};
  };
  return {{"phase", phase_text(map.phase)},
          {"per_token", map.is_per_token},
          {"layers", map.layers},
          {"ops", list(map.ops, row_data)},
          {"kernels", list(map.kernels, row_data)}};
}

Json closeup_data(const Closeup& closeup, Names& names) {
  constexpr std::array kSubjects = {"token", "batch", "first work"};
  const auto label_data = [&](const Closeup::Label& label) {
    return Json{names[label.kind], names[label.name], names[label.op], names[label.shapes],
                label.layer.value_or(-1)};
  };
  const auto bar_data = [&](const Closeup::Bar& bar) {
    return Json{std::llround(bar.time.begin - closeup.time.begin), std::llround(bar.time.length()),
                std::llround(bar.barrier_ns), bar.label};
  };
  const auto lane_data = [&](const Closeup::Lane& lane) {
    return Json{{"name", shortened(lane.name)},
                {"rows", list(lane.rows, [&](const auto& row) { return list(row, bar_data); })}};
  };
  return {{"subject", kSubjects.at(static_cast<std::size_t>(closeup.subject))},
          {"token", closeup.token},
          {"phase", closeup.phase},
          {"begin_ms", number(closeup.time.begin / kNsPerMs)},
          {"length_ns", number(closeup.time.length())},
          {"cut", closeup.is_cut},
          {"labels", list(closeup.labels, label_data)},
          {"lanes", list(closeup.lanes, lane_data)}};
}

Json scope_data(const Summary& summary, const Options& options, Names& names) {
  constexpr std::size_t kMostOps = 10;
  constexpr std::size_t kMostPointsInAChart = 1000;
  const std::vector<Scope> scopes = scopes_of(summary);
  const std::size_t charted = std::min(scopes.size(), kMostChartedScopes);
  const Table kernels = table_by("kernel", summary);
  const Table requests = table_by("request", summary);
  const Table gpus = gpu_table(summary);

  Json all = Json::array();
  for (const Scope& scope : scopes) {
    const Totals& totals = *scope.totals;
    Json& data = all.emplace_back();
    data["segment"] = scope.segment ? Json(*scope.segment) : Json();
    std::vector<Headline> lines = headlines(totals);
    if (const std::optional<Headline> wall = wall_time_line(summary)) lines.push_back(*wall);
    data["headlines"] = list(lines, headline_data);
    data["charted"] = all.size() <= charted;
    if (all.size() > charted) continue;

    const std::vector<const TokenRow*> tokens = decoded_tokens(summary, scope);
    const std::size_t points = std::min(kMostPointsInAChart, kMostTrendPoints / charted);
    data["trend"] = list(latency_over_time(tokens, points), trend_data);
    data["median_ms"] = totals.token_latency ? number(totals.token_latency->p50_ms) : Json();
    data["depths"] = list(latency_by_depth(tokens), depth_data);
    data["phases"] = list(totals.phases, phase_data);
    data["ops"] = list(top_ops(totals, kMostOps), op_data);
    data["heat_maps"] = list(heat_maps(totals), heat_data);
    data["roofline_kernels"] = roofline_kernels(totals, kMostRooflineKernels / charted, names);
    data["kernels"] = longest_rows(rows_in(kernels, scope), kMostKernels / charted, names);
    // A single request is what the rest of the page describes.
    if (Table some = rows_in(requests, scope); some.rows.size() > 1)
      data["requests"] = longest_rows(std::move(some), kMostRequests / charted, names);
    data["gpus"] = table_data(rows_in(gpus, scope), names);
    for (const Closeup& closeup : options.closeups) {
      if (closeup.segment == scope.segment) data["closeup"] = closeup_data(closeup, names);
    }
  }
  return all;
}

// The model, or failing that the program.
std::string title_of(const Summary& summary) {
  std::optional<Value> model;
  for (const Segment& segment : summary.segments) {
    const auto file = segment.properties.find("model.file");
    if (file == segment.properties.end()) continue;
    model = model.value_or(file->second) == file->second ? file->second : Value();
  }
  if (model && *model != Value()) return cell_text(*model, ColumnKind::kText);
  const std::vector<std::string>& command = summary.recording.command;
  return command.empty() ? "Trace" : shortened(command[0].substr(command[0].rfind('/') + 1));
}

std::vector<std::string> closing_lines(const Summary& summary) {
  std::vector<std::string> lines = resource_lines(summary);
  lines.push_back(builds_line(summary));
  lines.push_back(unmeasured_line(summary));
  if (summary.recording.observed_anything) lines.push_back(loss_and_cost_line(summary.recording));
  std::erase(lines, "");
  return lines;
}

}  // namespace

std::string page_data(const Summary& summary, const Options& options) {
  const RecordingFacts& recording = summary.recording;
  Names names;
  std::vector<std::string> doubts = caveats(summary);
  if (const std::string line = timed_steps_line(summary.totals); !line.empty())
    doubts.push_back(line);
  Json data = {{"title", title_of(summary)},
               {"setup", list(setup_lines(summary), text)},
               {"filters", text(options.filters)},
               {"command", text(join(recording.command, " "))},
               {"duration_ms", number(recording.duration_ms)},
               {"caveats", list(doubts, text)},
               {"closing", list(closing_lines(summary), text)}};
  if (recording.start_unix_ns) data["start_unix_ms"] = *recording.start_unix_ns / 1'000'000;
  if (recording.exit_code) data["exit_code"] = *recording.exit_code;

  if (options.by) data["table"] = table_data(table_by(*options.by, summary), names);
  if (options.by ? data["table"].is_null() : summary.is_empty()) {
    data["why_empty"] = why_empty(summary, options.by.value_or(""));
  } else if (options.by) {
    data["by"] = *options.by;
  } else {
    data["findings"] = list(summary.findings, finding_data);
    data["scopes"] = scope_data(summary, options, names);
    data["markers"] = longest_rows(analysis::table_by("marker", summary), kMostMarkers, names);
    if (summary.has_several_segments())
      data["segments"] = table_data(segment_table(summary), names);
    if (const std::optional<Limits>& limits = summary.limits) {
      data["limits"] = roof_data(
          {limits->cores, limits->memory_gb_per_second, limits->float_gflops, limits->int8_gops});
    }
  }
  data["names"] = names.all();
  return data.dump();
}

}  // namespace lmprof::report
