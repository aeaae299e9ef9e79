// The report for programs. Its fields are a promise: add to them, and never rename one.
#include "analysis/tables.h"
#include "report/json_values.h"
#include "report/report.h"

namespace lmprof::report {
namespace {

using namespace analysis;

using report::json_of;

// "model.layers" becomes {"model": {"layers": ...}}.
void add_properties(Json& object, const Properties& properties,
                    std::initializer_list<std::string> groups) {
  for (const std::string& group : groups) {
    Json& members = object[group] = Json::object();
    for (const auto& [key, value] : properties) {
      if (key.starts_with(group + '.')) members[key.substr(group.size() + 1)] = json_of(value);
    }
  }
}

Json json_of(const std::vector<NamedTotal>& totals, const char* name_key) {
  Json list = Json::array();
  for (const NamedTotal& total : totals) {
    Json item = {{name_key, total.name}, {"count", total.count}, {"total_ms", total.total_ms}};
    if (total.bytes > 0) item["bytes"] = or_null(total.known_bytes());
    list.push_back(std::move(item));
  }
  return list;
}

Json json_of(const Demand& demand) {
  if (!demand.is_known()) return nullptr;
  const bool has_limit = demand.limit_ms.value_or(0) > 0;
  return {{"flops", demand.flops},
          {"bytes", demand.bytes},
          {"streamed_bytes", demand.streamed_bytes},
          {"counted_ms", demand.counted_ms},
          {"limit_ms", or_null(demand.limit_ms)},
          {"percent_of_limit", or_null(demand.percent_of_limit())},
          {"cores", has_limit ? Json(demand.roof.cores) : Json()},
          {"bound", has_limit ? Json(demand.is_memory_bound() ? "memory" : "arithmetic") : Json()}};
}

Json json_of(const Peaks& peaks) {
  Json streaming = Json::array();
  for (const auto& [bytes, rate] : peaks.streaming)
    streaming.push_back({{"bytes", bytes}, {"gb_per_second", rate}});
  return {{"memory_gb_per_second", peaks.memory_gb_per_second},
          {"float_gflops", peaks.float_gflops},
          {"int8_gops", peaks.int8_gops},
          {"streaming", streaming}};
}

Json json_of(const std::optional<Limits>& limits) {
  if (!limits) return nullptr;
  Json object = json_of(static_cast<const Peaks&>(*limits));
  object["cache_bytes"] = or_null(limits->cache_bytes);
  object["cores"] = limits->cores;
  object["one_core"] = limits->one_core ? json_of(*limits->one_core) : Json();
  return object;
}

Json json_of(const Finding& finding) {
  Json evidence = Json::object();
  for (const auto& [name, number] : finding.evidence) evidence[name] = number;
  return {{"id", finding.id},
          {"title", finding.title},
          {"message", finding.message},
          {"advice", finding.advice},
          {"segment", finding.segment},
          {"cost_ms", finding.cost_ms},
          {"cost_ms_per_token", or_null(finding.cost_ms_per_token)},
          {"paid_by", finding.paid_by != nullptr ? Json(finding.paid_by) : Json()},
          {"cost_percent", finding.cost_percent},
          {"cost_is", finding.bound_name()},
          {"evidence", evidence}};
}

Json json_of(const PhaseTotal& phase) {
  Json object = {{"count", phase.count},
                 {"tokens", or_null(phase.known_tokens())},
                 {"evaluated_tokens", phase.tokens_unknown ? Json() : Json(phase.evaluated_tokens)},
                 {"timed_count", phase.timed_count},
                 {"total_ms", phase.total_ms},
                 {"tokens_per_second", or_null(phase.tokens_per_second)},
                 {"estimated", phase.estimated},
                 {"kernels_ms", phase.split.kernels_ms},
                 {"transfers_ms", phase.split.transfers_ms},
                 {"device_idle_ms", phase.split.device_idle_ms},
                 {"host_ms", phase.split.host_ms},
                 {"unobserved_ms", phase.split.unobserved_ms},
                 {"overlap_ms", phase.split.overlap_ms},
                 {"roofline", json_of(phase.demand)},
                 {"best_tokens_per_second", or_null(phase.best_tokens_per_second)},
                 {"steps", json_of(phase.steps, "name")},
                 {"unobserved", json_of(phase.unobserved, "reason")}};
  if (phase.energy_j) {
    object["energy_j"] = *phase.energy_j;
    object["energy_per_token_j"] = or_null(phase.energy_per_token_j);
    object["idle_energy_j"] = or_null(phase.idle_energy_j);
  }
  return object;
}

Json json_of(const SensorTotal& sensor) {
  return {{"subject", sensor.subject},
          {"quantity", sensor.quantity},
          {"unit", sensor.unit},
          {"phase", or_null(sensor.phase)},
          {"total", or_null(sensor.total)},
          {"mean", or_null(sensor.mean)},
          {"min", or_null(sensor.min)},
          {"max", or_null(sensor.max)}};
}

Json json_of(const std::optional<Energy>& energy) {
  if (!energy) return nullptr;
  return {{"rails", energy->rails},
          {"step_ms", energy->step_ms},
          {"idle_w", or_null(energy->idle_w)},
          {"total_j", or_null(energy->total_j)}};
}

Json json_of(const std::optional<WallTime>& wall) {
  if (!wall) return nullptr;
  return {{"total_ms", wall->total_ms},
          {"outside_ms", wall->outside_ms},
          {"overlap_ms", wall->overlap_ms},
          {"probe_ms", wall->probe_ms}};
}

Json json_of(const Memory& memory) {
  const auto bytes = [](std::optional<double> size) {
    return size ? Json(whole_number(*size)) : Json();
  };
  return {{"peak_bytes", bytes(memory.peak_bytes)},
          {"weights_bytes", bytes(memory.weights_bytes)},
          {"kv_cache_bytes", bytes(memory.kv_cache_bytes)},
          {"compute_bytes", bytes(memory.compute_bytes)}};
}

Json json_of(const std::optional<Percentiles>& times) {
  if (!times) return nullptr;
  return {{"count", times->count},
          {"p50_ms", times->p50_ms},
          {"p95_ms", times->p95_ms},
          {"p99_ms", times->p99_ms}};
}

Json json_of(const Shape& shape) { return {{"type", shape.type}, {"shape", shape.dims}}; }

Json json_of(const KernelTotal& kernel) {
  Json inputs = Json::array();
  for (const Shape& input : kernel.inputs) inputs.push_back(json_of(input));
  Json threads = Json::array();
  for (const ThreadTime& thread : kernel.threads) {
    threads.push_back({{"work_ms", thread.work_ms}, {"wait_ms", or_null(thread.wait_ms)}});
  }
  return {{"name", kernel.name},
          {"op", or_null(kernel.op)},
          {"node", or_null(kernel.node)},
          {"phase", or_null(kernel.phase)},
          {"layer", or_null(kernel.layer)},
          {"device", kernel.device},
          {"backend", kernel.backend},
          {"count", kernel.count},
          {"total_ms", kernel.total_ms},
          {"opaque", kernel.opaque},
          {"queueing", kernel.is_queueing},
          {"output", kernel.output ? json_of(*kernel.output) : Json()},
          {"inputs", std::move(inputs)},
          {"global_size", kernel.global_size},
          {"local_size", kernel.local_size},
          {"shape_variants", kernel.shape_variants},
          {"roofline", json_of(kernel.demand)},
          {"threads", std::move(threads)}};
}

Json json_of(const GpuUse& use) {
  const Delays& delay = use.launch_delay;
  return {{"device", use.device},
          {"phase", or_null(use.phase)},
          {"kernels", use.kernels},
          {"busy_ms", use.busy_ms},
          {"idle_ms", or_null(use.idle_ms)},
          {"launch_delay", delay.count == 0 ? Json()
                                            : Json{{"mean_ms", delay.mean_ms},
                                                   {"min_ms", delay.min_ms},
                                                   {"max_ms", delay.max_ms}}},
          {"transfers", use.transfers.count},
          {"transfer_bytes", or_null(use.transfers.known_bytes())},
          {"transfers_ms", use.transfers.total_ms}};
}

Json json_of(const TransferTotal& transfer) {
  return {{"name", transfer.total.name},
          {"phase", or_null(transfer.phase)},
          {"device", transfer.device},
          {"count", transfer.total.count},
          {"bytes", or_null(transfer.total.known_bytes())},
          {"total_ms", transfer.total.total_ms}};
}

Json json_of(const Placement& run) {
  return {
      {"first_layer", run.first_layer}, {"last_layer", run.last_layer}, {"devices", run.devices}};
}

Json json_of(const Gpu& gpu) {
  return {{"name", gpu.name}, {"clock_error_ms", or_null(gpu.clock_error_ms)}};
}

Json json_of(const analysis::MarkerTotal& marker) {
  Json item = {{"name", marker.name}, {"count", marker.count}, {"total_ms", marker.total_ms}};
  if (!marker.domain.empty()) item["domain"] = marker.domain;
  return item;
}

Json json_of(const Loss& loss) { return {{"reason", loss.reason}, {"events", loss.events}}; }

template <class Item>
Json list_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

void add_totals(Json& object, const Totals& totals) {
  Json& phases = object["phases"] = Json::object();
  for (const PhaseTotal& phase : totals.phases) phases[phase.name] = json_of(phase);
  object["gpu_use"] = list_of(totals.gpu_use);
  object["placement"] = list_of(totals.placement);
  object["first_token"] = json_of(totals.first_token);
  object["token_latency"] = json_of(totals.token_latency);
  object["generated_per_second"] = or_null(totals.generated_per_second);
  object["drafts"] = {{"offered", totals.drafts.offered}, {"accepted", totals.drafts.accepted}};
}

Json json_of(const RecordingFacts& recording) {
  Json root = {{"schema", kSchema},
               {"complete", recording.incomplete_because.empty()},
               {"incomplete_because", recording.incomplete_because},
               {"lost_events", recording.lost_events},
               {"losses", list_of(recording.losses)},
               {"dropped_markers", list_of(recording.dropped_markers)},
               {"notes", recording.notes},
               {"probe_cost_ms", recording.probe_cost_ms},
               {"paused_ms", recording.paused_ms},
               {"command", recording.command},
               {"exit_code", or_null(recording.exit_code)},
               {"start_unix_ns", or_null(recording.start_unix_ns)},
               {"duration_ms", or_null(recording.duration_ms)}};
  add_properties(root, recording.properties, {"recording", "device", "environment", "unmeasured"});
  return root;
}

}  // namespace

void write_json(std::ostream& out, const Summary& summary, const Options& options) {
  Json root = json_of(summary.recording);
  add_totals(root, summary.totals);
  root["wall_time"] = json_of(summary.wall_time);
  root["segments"] = Json::array();
  for (const Segment& segment : summary.segments) {
    Json item = {{"segment", segment.number}};
    add_properties(item, segment.properties, {"engine", "model", "settings"});
    add_totals(item, segment.totals);
    root["segments"].push_back(std::move(item));
  }
  root["kernels"] = list_of(summary.totals.kernels);
  root["transfers"] = list_of(summary.totals.transfers);
  root["energy"] = json_of(summary.energy);
  root["why_no_energy"] = summary.why_no_energy.empty() ? Json() : Json(summary.why_no_energy);
  root["memory"] = json_of(summary.memory);
  root["sensors"] = list_of(summary.sensors);
  for (const SensorTotal& sensor : summary.totals.sensors)
    root["sensors"].push_back(json_of(sensor));
  root["gpus"] = list_of(summary.gpus);
  root["builds"] = json_of(summary.builds, "name");
  root["device_waits"] = json_of(summary.device_waits, "name");
  root["missing_times"] = list_of(summary.missing_times);
  root["markers"] = list_of(summary.markers);
  root["unobserved_outside_phases"] = json_of(summary.unobserved_outside_phases, "reason");
  root["limits"] = json_of(summary.limits);
  root["findings"] = list_of(summary.findings);
  if (options.by) {
    root["by"] = *options.by;
    root["rows"] = json_of(table_by(*options.by, summary));
  }
  out << text_of(root);
}

}  // namespace lmprof::report
