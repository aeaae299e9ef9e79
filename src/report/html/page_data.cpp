// Turns a Summary into the JSON that the HTML report's scripts draw, capped and rounded to keep the
// page small.
#include "report/html/page_data.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "analysis/charts.h"
#include "analysis/flames.h"
#include "analysis/overview.h"
#include "facts/facts.h"
#include "report/sentences/account.h"
#include "report/sentences/caveats.h"
#include "report/sentences/functions.h"
#include "report/sentences/resources.h"
#include "report/sentences/results.h"
#include "report/sentences/setup.h"
#include "report/wording.h"
#include "schema/rows.h"
#include "schema/tables.h"

namespace lmprof::report {
namespace {

using namespace analysis;
using schema::Json;
using schema::or_null;
using schema::table_by;

// Limits for the whole page, which keep it small. All but kMaxMarkers are divided among the scopes
// that get charts. A scope is one segment (a model and context), or else the whole run.
constexpr std::size_t kMaxKernels = 16'000;
constexpr std::size_t kMaxRequests = 2'000;
constexpr std::size_t kMaxMarkers = 2'000;
constexpr std::size_t kMaxTrendPoints = 8'000;
constexpr std::size_t kMaxRooflineKernels = 4'000;

// Cuts a name short, since that of a C++ template can be pages long.
std::string short_name(std::string_view raw) {
  std::size_t length = 400;
  std::string name = printable(raw);
  if (name.size() <= length) return name;
  while ((name[length] & 0xc0) == 0x80) --length;
  return name.substr(0, length) + "…";
}

// Makes all texts printable, and rounds all numbers to a digit or two more than the page shows.
void tidy_values(Json& value) {
  if (value.is_structured()) {
    for (Json& member : value) tidy_values(member);
  } else if (value.is_string()) {
    value = printable(value.get_ref<const std::string&>());
  } else if (value.is_number_float()) {
    const double number = value.get<double>();
    const double scale = std::abs(number) >= 1 ? 1e4 : std::abs(number) >= 1e-3 ? 1e6 : 1e9;
    value = std::round(number * scale) / scale;
  }
}

template <class Items, class Convert>
Json list(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

// Tables and timelines repeat the same names many times, so they hold indexes into this list.
class Names {
 public:
  std::size_t operator[](const std::string& name) {
    const auto [entry, is_new] = places_.try_emplace(name, all_.size());
    if (is_new) all_.push_back(short_name(name));
    return entry->second;
  }
  const std::vector<std::string>& all() const { return all_; }

 private:
  std::unordered_map<std::string, std::size_t> places_;
  std::vector<std::string> all_;
};

Json column_data(const Column& column) {
  const ColumnKind kind = column.kind;
  return {{"key", column.key},
          {"title", column.title},
          {"kind", kind == ColumnKind::kText      ? "text"
                   : kind == ColumnKind::kInteger ? "integer"
                   : kind == ColumnKind::kPercent ? "percent"
                   : kind == ColumnKind::kBytes   ? "bytes"
                   : kind == ColumnKind::kNumber  ? "number"
                                                  : "figure"}};
}

Json table_data(const Table& whole, Names& names) {
  if (whole.rows.empty()) return nullptr;
  const Table table = without_uninformative_columns(whole);
  Json rows = Json::array();
  for (const std::vector<Value>& row : table.rows) {
    Json& cells = rows.emplace_back(Json::array());
    for (std::size_t place = 0; place < row.size(); ++place) {
      const Value& value = row[place];
      const bool is_name = table.columns[place].kind == ColumnKind::kText && value != Value();
      cells.push_back(is_name ? Json(names[cell_text(value, ColumnKind::kText)])
                              : schema::json_of(value));
    }
  }
  return {{"columns", list(table.columns, column_data)}, {"rows", std::move(rows)}};
}

// The rows of `table` that belong to the scope, with their first column, the segment, emptied.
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
    const std::size_t total = table.place_of("total_ms");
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
  Json data = schema::finding_schema().json(finding);
  data["cost"] = cost_text(finding);
  return data;
}

Json roof_data(const Roof& roof) {
  if (roof.gb_per_second <= 0) return nullptr;
  return {{"gigabytes", roof.gb_per_second},
          {"float_gflops", roof.float_gflops},
          {"int8_gops", roof.int8_gops},
          {"cores", roof.cores}};
}

Json phase_data(PhaseTotal phase) {
  constexpr std::size_t kMaxSteps = 6;
  phase.steps.resize(std::min(phase.steps.size(), kMaxSteps));
  for (NamedTotal& step : phase.steps) step.name = short_name(step.name);
  Json data = schema::phase_schema().json(phase);
  data["roof"] = roof_data(phase.roofline.roof);
  return data;
}

Json op_data(TopOps group, const Totals& totals) {
  for (OpTotal& op : group.ops) {
    op.op = short_name(op.op);
    // The chart's roofs are the CPU's.
    if (std::ranges::any_of(totals.kernels, [&](const KernelTotal& kernel) {
          return kernel.backend == op.backend && kernel.device != kHost;
        }))
      op.roofline = {};
  }
  return {{"phase", phase_text(group.phase)}, {"ops", schema::op_schema().json(group.ops)}};
}

Json roofline_kernels(const Totals& totals, std::size_t most, Names& names) {
  Json rows = Json::array();
  for (const KernelTotal& kernel : totals.kernels) {
    const Roofline& roofline = kernel.roofline;
    if (rows.size() == most) break;
    if (kernel.device != kHost || !roofline.is_known() || roofline.flops <= 0 ||
        roofline.bytes <= 0)
      continue;
    rows.push_back({names[phase_text(kernel.phase)], names[kernel.op.value_or(kernel.name)],
                    roofline.gflops_per_second(), roofline.gigabytes_per_second()});
  }
  return rows;
}

Json trend_data(const TrendPoint& point) {
  return {point.end_ms,           point.slowest_token,
          point.tokens,           point.follows_gap,
          point.min_ms,           point.median_ms,
          point.max_ms,           or_null(point.cpu_mhz),
          or_null(point.gpu_mhz), or_null(point.temperature_c),
          or_null(point.watts)};
}

Json depth_data(const DepthPoint& point) {
  return {point.first_depth, point.last_depth, point.tokens,
          point.p25_ms,      point.median_ms,  point.p75_ms};
}

Json heat_data(const HeatMap& map) {
  const auto row_data = [](const HeatMap::Row& row) {
    return Json{{"name", short_name(row.name)},
                {"total", row.total_ms},
                {"outside", or_null(row.outside_ms)},
                {"ms", list(row.ms, or_null<double>)}};
  };
  return {{"phase", phase_text(map.phase)},
          {"per_token", map.is_per_token},
          {"layers", map.layers},
          {"ops", list(map.ops, row_data)},
          {"kernels", list(map.kernels, row_data)}};
}

Json timeline_data(const TokenTimeline& timeline, Names& names) {
  constexpr std::array kSubjects = {"token", "batch", "first work", "slowest token"};
  const auto label_data = [&](const TokenTimeline::Label& label) {
    return Json{names[label.kind], names[label.name], names[label.op], names[label.shapes],
                label.layer.value_or(-1)};
  };
  const auto bar_data = [&](const TokenTimeline::Bar& bar) {
    return Json{std::llround(bar.time.begin - timeline.time.begin), std::llround(bar.time.length()),
                std::llround(bar.barrier_ns), bar.label};
  };
  const auto lane_data = [&](const TokenTimeline::Lane& lane) {
    return Json{{"name", short_name(lane.name)},
                {"rows", list(lane.rows, [&](const auto& row) { return list(row, bar_data); })}};
  };
  return {{"subject", kSubjects.at(static_cast<std::size_t>(timeline.subject))},
          {"token", timeline.token},
          {"phase", timeline.phase},
          {"begin_ms", timeline.time.begin / kNsPerMs},
          {"length_ns", timeline.time.length()},
          {"cut", timeline.is_cut},
          {"labels", list(timeline.labels, label_data)},
          {"lanes", list(timeline.lanes, lane_data)}};
}

Json flame_data(const Summary& summary, Names& names) {
  const Profile& profile = summary.profile;
  if (profile.samples.empty()) return nullptr;
  const Flames flames = flames_of(profile);
  const auto node_data = [&](const CallNode& node) {
    const Function& function = profile.functions[node.function];
    return Json{node.caller, names[function.name], names[function.module]};
  };
  const auto cell_data = [](const Flames::Cell& cell) {
    return Json{cell.node, cell.place, cell.token, cell.samples, cell.ms};
  };
  const auto place_data = [](const SamplePlace& place) {
    return Json{{"segment", place.segment}, {"phase", short_name(phase_text(place.phase))}};
  };
  return {{"nodes", list(flames.nodes, node_data)},      {"cells", list(flames.cells, cell_data)},
          {"places", list(profile.places, place_data)},  {"tokens_a_run", flames.tokens_a_run},
          {"lacks_rare_calls", flames.lacks_rare_calls}, {"lines", host_work_lines(summary)}};
}

Json run_data(const Summary& summary) {
  std::vector<std::string> lines = outlier_lines(summary);
  lines.insert(lines.begin(), wait_line(summary));
  lines.insert(lines.end(), {avoidable_line(summary), experts_line(summary)});
  std::erase(lines, "");
  const auto slice_data = [](const RunSlice& slice) {
    return Json{slice.begin_ms, slice.stages.ms, or_null(slice.resident_bytes)};
  };
  return {{"lines", lines}, {"stages", kStageNames}, {"slices", list(summary.slices, slice_data)}};
}

Json scope_data(const Summary& summary, const Options& options, Names& names) {
  constexpr std::size_t kMaxOps = 10;
  constexpr std::size_t kMaxPointsInAChart = 1000;
  const std::vector<Scope> scopes = scopes_of(summary);
  const std::size_t charted = std::min(scopes.size(), kMaxChartedScopes);
  const Table kernels = table_by("kernel", summary);
  const Table requests = table_by("request", summary);
  const Table gpus = gpu_table(summary);

  Json all = Json::array();
  for (const Scope& scope : scopes) {
    const Totals& totals = *scope.totals;
    Json& data = all.emplace_back();
    data["segment"] = or_null(scope.segment);
    std::vector<Headline> lines = headlines(totals);
    // The wall time is the whole run's, so with several segments it is among the closing lines.
    if (const auto wall = wall_time_line(summary); wall && !scope.segment) lines.push_back(*wall);
    data["headlines"] = list(lines, headline_data);
    data["charted"] = all.size() <= charted;
    if (all.size() > charted) continue;

    const std::vector<const TokenRow*> tokens = decoded_tokens(summary, scope);
    const std::size_t points = std::min(kMaxPointsInAChart, kMaxTrendPoints / charted);
    data["trend"] = list(latency_over_time(tokens, points), trend_data);
    data["median_ms"] = totals.token_latency ? Json(totals.token_latency->p50_ms) : Json();
    data["depths"] = list(latency_by_depth(tokens), depth_data);
    data["phases"] = list(totals.phases, phase_data);
    if (const auto& wall = summary.wall_time; wall && !scope.segment)
      data["wall"] = {{"total_ms", wall->total_ms}, {"outside_ms", wall->outside_ms}};
    data["ops"] =
        list(top_ops(totals, kMaxOps), [&](const TopOps& group) { return op_data(group, totals); });
    data["parts"] = schema::part_schema().json(totals.parts);
    data["heat_maps"] = list(heat_maps(totals), heat_data);
    data["roofline_kernels"] = roofline_kernels(totals, kMaxRooflineKernels / charted, names);
    data["kernels"] = longest_rows(rows_in(kernels, scope), kMaxKernels / charted, names);
    // A single request needs no table, since the rest of the page describes it.
    if (Table some = rows_in(requests, scope); some.rows.size() > 1)
      data["requests"] = longest_rows(std::move(some), kMaxRequests / charted, names);
    data["gpus"] = table_data(rows_in(gpus, scope), names);
    for (const TokenTimeline& timeline : options.timelines) {
      const bool is_slowest = timeline.subject == TokenTimeline::Subject::kSlowestToken;
      if (timeline.segment == scope.segment)
        data[is_slowest ? "slowest" : "timeline"] = timeline_data(timeline, names);
    }
  }
  return all;
}

// The model's file if all segments share one, or else the program's name.
std::string title_of(const Summary& summary) {
  std::optional<Value> model;
  for (const Segment& segment : summary.segments) {
    const auto file = segment.properties.find(facts::kModelFile);
    if (file == segment.properties.end()) continue;
    model = model.value_or(file->second) == file->second ? file->second : Value();
  }
  if (model && *model != Value()) return cell_text(*model, ColumnKind::kText);
  const std::vector<std::string>& command = summary.recording.command;
  return command.empty() ? "Trace" : short_name(command[0].substr(command[0].rfind('/') + 1));
}

std::vector<std::string> closing_lines(const Summary& summary) {
  std::vector<std::string> lines = resource_lines(summary);
  if (const auto wall = wall_time_line(summary); wall && summary.has_several_segments())
    lines.push_back(wall->sentence());
  lines.push_back(builds_line(summary));
  lines.push_back(unmeasured_line(summary));
  lines.push_back(samples_line(summary));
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
               {"setup", setup_lines(summary)},
               {"filters", options.filters},
               {"command", join(recording.command, " ")},
               {"duration_ms", or_null(recording.duration_ms)},
               {"caveats", doubts},
               {"closing", closing_lines(summary)}};
  if (recording.start_unix_ns) data["start_unix_ms"] = *recording.start_unix_ns / 1'000'000;
  if (recording.exit_code) data["exit_code"] = *recording.exit_code;

  if (options.by) data["table"] = table_data(table_by(*options.by, summary), names);
  if (options.by ? data["table"].is_null() : summary.is_empty()) {
    data["why_empty"] = why_empty(summary, options.by.value_or(""));
  } else if (options.by) {
    data["by"] = *options.by;
  } else {
    data["findings"] = list(summary.findings, finding_data);
    data["run"] = run_data(summary);
    data["split"] = list(schema::split_schema().empty_table().columns, column_data);
    data["scopes"] = scope_data(summary, options, names);
    data["markers"] = longest_rows(table_by("marker", summary), kMaxMarkers, names);
    if (summary.has_several_segments())
      data["segments"] = table_data(segment_table(summary), names);
    if (const std::optional<Limits>& limits = summary.limits) {
      data["limits"] = roof_data(
          {limits->cores, limits->memory_gb_per_second, limits->float_gflops, limits->int8_gops});
    }
  }
  if (!options.by) data["flames"] = flame_data(summary, names);
  data["names"] = names.all();
  tidy_values(data);
  return data.dump();
}

}  // namespace lmprof::report
