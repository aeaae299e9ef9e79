// Declares the JSON report's fields and how they nest. Rows that other outputs share are in
// rows.cpp.
#include "schema/json_report.h"

#include "schema/rows.h"

namespace lmprof::schema {

using namespace analysis;

namespace {

// A getter for the properties in one group: "model.layers" is "layers" in the group "model".
template <class Row>
auto property_group(const char* group) {
  return [group](const Row& row) {
    const std::string prefix = std::string(group) + '.';
    Json members = Json::object();
    for (const auto& [key, value] : row.properties) {
      if (key.starts_with(prefix)) members[key.substr(prefix.size())] = json_of(value);
    }
    return members;
  };
}

Json phases_by_name(const Totals& totals) {
  Json phases = Json::object();
  const Schema<PhaseTotal>& schema = phase_schema();
  // The names differ, and `[]` would compare each with all before it.
  auto& members = phases.get_ref<Json::object_t&>();
  members.reserve(totals.phases.size());
  for (const PhaseTotal& phase : totals.phases)
    members.emplace_back(phase.name, schema.json(phase));
  return phases;
}

std::vector<SensorTotal> all_sensors(const Summary& summary) {
  std::vector<SensorTotal> sensors = summary.sensors;
  sensors.insert(sensors.end(), summary.totals.sensors.begin(), summary.totals.sensors.end());
  return sensors;
}

Schema<Loss> loss_schema() {
  return {{"reason", kText, &Loss::reason, "the cause"},
          {"events", kInteger, &Loss::events, "the events that it affected"}};
}

Schema<Interval> kept_time_schema() {
  const auto end_ms = [](const Interval& time) {
    return time.end < kNever ? std::optional(time.end / kNsPerMs) : std::nullopt;
  };
  return {{"begin_ms", kMs, [](const Interval& time) { return time.begin / kNsPerMs; },
           "when it begins"},
          {"end_ms", kMs, end_ms, "when it ends; null for the last"}};
}

Schema<RecordingFacts> run_schema() {
  const auto kept = [](const RecordingFacts& run) {
    return run.kept_detail.value_or(std::vector<Interval>());
  };
  const auto group = property_group<RecordingFacts>;
  return {
      recording_schema(),
      {"incomplete_because", kList, &RecordingFacts::incomplete_because, "the reasons, as texts"},
      {"losses", loss_schema(), &RecordingFacts::losses, "the lost events, by cause"},
      {"dropped_markers", loss_schema(), &RecordingFacts::dropped_markers,
       "markers that were misused. They are not among the lost events"},
      {"kept_detail", kept_time_schema(), kept,
       "the times that `record --keep` has left whole; empty if it dropped nothing"},
      {"notes", kList, &RecordingFacts::notes, "what could not be observed, and why"},
      {"command", kList, &RecordingFacts::command, "the command's words"},
      {"recording", kObject, group("recording"), "lmprof's version, level and clock"},
      {"device", kObject, group("device"), "the machine"},
      {"environment", kObject, group("environment"), "the variables that affect performance"},
      {"unmeasured", kObject, group("unmeasured"), "what the device could not measure, and why"}};
}

// The report has these for the whole run, and again for each segment.
Schema<Totals> totals_schema() {
  const Schema<Placement> placement = {
      {"first_layer", kInteger, &Placement::first_layer, "the first layer of the run"},
      {"last_layer", kInteger, &Placement::last_layer, "its last"},
      {"devices", kList, &Placement::devices, "the devices that ran them"}};
  const Schema<Percentiles> percentiles = {
      {"count", kInteger, &Percentiles::count, "the times that were measured"},
      {"p50_ms", kMs, &Percentiles::p50_ms, "their median"},
      {"p95_ms", kMs, &Percentiles::p95_ms, "their 95th percentile"},
      {"p99_ms", kMs, &Percentiles::p99_ms, "their 99th percentile"}};
  const Schema<Drafts> drafts = {
      {"offered", kInteger, &Drafts::offered, "tokens that were checked"},
      {"accepted", kInteger, &Drafts::accepted, "those that were kept"}};
  return {
      {"phases", phase_schema(), phases_by_name, "an object for each phase, under its name"},
      {"parts", part_schema(), &Totals::parts,
       "each part of the model in each phase, longest first"},
      {"gpu_use", gpu_use_schema(), &Totals::gpu_use, "each GPU in each phase"},
      {"placement", placement, &Totals::placement, "runs of layers; empty if all ran on the CPU"},
      {"first_token", percentiles, &Totals::first_token, "the times to first token"},
      {"token_latency", percentiles, &Totals::token_latency, "the other tokens' latencies"},
      {"generated_per_second", kTokenRate, &Totals::generated_per_second,
       "the inverse of the mean token latency"},
      {"drafts", drafts, &Totals::drafts, "of speculative decoding"}};
}

Schema<Segment> segment_schema() {
  const auto group = property_group<Segment>;
  return {{"segment", kInteger, &Segment::number, kSegmentMeaning},
          {"engine", kObject, group("engine"), "the engine and its release"},
          {"model", kObject, group("model"), "the model, with the file of its `draft` model"},
          {"settings", kObject, group("settings"), "the engine's settings"},
          {totals_schema(), &Segment::totals}};
}

Schema<WallTime> wall_time_schema() {
  return {{"total_ms", kMs, &WallTime::total_ms, "from the command's start to its end"},
          {"outside_ms", kMs, &WallTime::outside_ms, "the part outside all phases"},
          {"overlap_ms", kMs, &WallTime::overlap_ms, "in which phases ran side by side"},
          {"probe_ms", kMs, &WallTime::probe_ms, "what timing ops took, which is in no phase"}};
}

Json stages_by_name(const Account& account) {
  Json stages = Json::object();
  for (std::size_t stage = 0; stage < kStageNames.size(); ++stage)
    stages[kStageNames[stage]] = account.stages.ms[stage];
  return stages;
}

Schema<Account> account_schema() {
  static constexpr std::array kQuestions = {"needed", "speed", "device"};  // by Loses
  const Schema<Avoidable> avoidable = {
      {"what", kText, &Avoidable::what, "a few words"},
      {"question", kText,
       [](const Avoidable& share) { return kQuestions.at(static_cast<std::size_t>(share.loses)); },
       "what is in doubt: whether the work was `needed`, had the device's `speed`, or had the "
       "`device`"},
      {"evidence", kText, &Avoidable::evidence, "the numbers, in a sentence"},
      {"ms", kMs, &Avoidable::ms, "the most that could be saved"},
      {"percent", kPercent, &Avoidable::percent, "that as a share of the wait"},
      {"usual", kFlag, &Avoidable::is_usual, "a healthy run has as much"}};
  const Schema<Outlier> outlier = {
      {"kind", kText, [](const Outlier& one) { return one.is_request ? "request" : "token"; },
       "`request` or `token`"},
      {"segment", kInteger, &Outlier::segment, kSegmentMeaning},
      {"number", kInteger, &Outlier::number, "as in `--by request` or `--by token`"},
      {"begin_ms", kMs, &Outlier::begin_ms, "when it arrived or began"},
      {"ms", kMs, &Outlier::ms, "how long it took"},
      {"typical_ms", kMs, &Outlier::typical_ms, "the median"},
      {"alike", kInteger, &Outlier::alike, "how many were outliers; this is the slowest"},
      {"difference", kText, &Outlier::difference, "how it differs from the median one"}};
  return {
      {"of", kText,
       [](const Account& account) { return account.is_of_requests ? "requests" : "run"; },
       "`requests` if it adds up a server's, each from its arrival to its end, or else `run`"},
      {"total_ms", kMs, [](const Account& account) { return account.stages.total_ms(); },
       "the time that was waited"},
      {"stages", kObject, stages_by_name, "the milliseconds of each stage, which add up to that"},
      {"avoidable", avoidable, &Account::avoidable,
       "the largest shares that could be saved. They may overlap"},
      {"outliers", outlier, &Account::outliers,
       "the slowest request and token, if they stand out"}};
}

Schema<Energy> energy_schema() {
  return {{"rails", kList, &Energy::rails, "the power rails that were added up"},
          {"step_ms", kMs, &Energy::step_ms, "the time between their samples"},
          {"idle_w", kWatts, &Energy::idle_w, "the device's idle power"},
          {"total_j", kJoules, &Energy::total_j, "from the command's start to its end"}};
}

Schema<Memory> memory_schema() {
  const auto whole = [](std::optional<double> Memory::*size) {
    return
        [size](const Memory& row) { return row.*size ? Json(whole_number(*(row.*size))) : Json(); };
  };
  return {{"peak_bytes", kBytes, whole(&Memory::peak_bytes), "resident, in the largest process"},
          {"weights_bytes", kBytes, whole(&Memory::weights_bytes), "the model's weights"},
          {"kv_cache_bytes", kBytes, whole(&Memory::kv_cache_bytes), "the KV cache"},
          {"compute_bytes", kBytes, whole(&Memory::compute_bytes), "the compute buffers"}};
}

Schema<Limits> limits_schema() {
  constexpr Unit kOpRate{"GOP/s", Type::kReal, ColumnKind::kRate};
  using Rate = std::pair<const std::int64_t, double>;
  const Schema<Rate> rate = {
      {"bytes", kBytes, &Rate::first, "the size of the data that was read again and again"},
      {"gb_per_second", kByteRate, &Rate::second, "the rate of reading it"}};
  const Schema<Peaks> peaks = {
      {"memory_gb_per_second", kByteRate, &Peaks::memory_gb_per_second, "reading from memory"},
      {"float_gflops", kFlopRate, &Peaks::float_gflops, "floating-point arithmetic"},
      {"int8_gops", kOpRate, &Peaks::int8_gops, "8-bit integer arithmetic"},
      {"streaming", rate, &Peaks::streaming, "the rate of reading, by size"}};
  return {{peaks, std::identity()},
          {"cores", kInteger, &Limits::cores, "the cores that reach these together"},
          {"one_core", peaks, &Limits::one_core, "the same for the fastest of several cores"},
          {"cache_bytes", kEstimatedBytes, &Limits::cache_bytes, "only in traces of lmprof 0.1"}};
}

}  // namespace

Schema<Summary> json_report_schema() {
  const Schema<Totals> work = {
      {"kernels", kernel_schema(), &Totals::kernels, "every kernel in each phase, longest first"},
      {"transfers", transfer_schema(), &Totals::transfers, "every kind of copy in each phase"}};
  const Schema<Gpu> gpu = {
      {"name", kText, &Gpu::name, "the GPU's name"},
      {"clock_error_ms", kMs, &Gpu::clock_error_ms,
       "how far its work may lie from where the timeline has it"},
      {"memory_gb_per_second", kByteRate,
       [](const Gpu& one) { return one.peaks ? Json(one.peaks->memory_gb_per_second) : Json(); },
       "the peak rate of reading its memory"},
      {"memory_source", kText,
       [](const Gpu& one) {
         return !one.peaks ? Json() : Json(one.states_its_peak ? "driver" : "measured");
       },
       "where that comes from: `driver` or `measured`"}};
  const Schema<NamedTotal> call = named_total_schema("name", "the call");
  const Schema<HostWork::Share> share = {
      {"function", kText, &HostWork::Share::function, "the function's name"},
      {"total_ms", kMs, &HostWork::Share::ms, "its CPU time, with all that it called"},
      {"waits", kFlag, &HostWork::Share::waits, "`total_ms` is its time asleep instead"},
      {"percent", kPercent, &HostWork::Share::percent,
       "that as a share of the wall time, or of that which `--time` or `--request` selects"},
      {"mostly_in", kText, &HostWork::Share::mostly_in,
       "the innermost function with over half of it"}};
  const Schema<HostWork> host_work = {
      {"phase", kText, &HostWork::phase, "null outside phases"},
      {"functions", share, &HostWork::functions, "the longest three"}};
  return {
      {"schema", kInteger, [](const Summary&) { return kSchema; }, "the version of this format: 1"},
      {run_schema(), &Summary::recording},
      {totals_schema(), &Summary::totals},
      {"wall_time", wall_time_schema(), &Summary::wall_time, "null under a filter"},
      {"wait", account_schema(), &Summary::account, "what the user waited for"},
      {"segments", segment_schema(), &Summary::segments,
       "each model and context. A last segment 0 holds work of no context, such as loading's"},
      {work, &Summary::totals},
      {"energy", energy_schema(), &Summary::energy, "null if power was not measured"},
      {"why_no_energy", kText, [](const Summary& summary) { return cell(summary.why_no_energy); },
       "the reason, unless it is that nothing measures power"},
      {"memory", memory_schema(), &Summary::memory, "each size at its largest"},
      {"sensors", sensor_schema(), all_sensors,
       "each sensor over the whole run, and in each phase"},
      {"gpus", gpu, &Summary::gpus, "the GPUs that were used"},
      {"builds", call, &Summary::builds, "builds of GPU programs"},
      {"device_waits", call, &Summary::device_waits, "the calls that waited for a GPU"},
      {"missing_times", loss_schema(), &Summary::missing_times,
       "GPU operations whose times could not be had, whatever the filters"},
      {"markers", marker_schema(), &Summary::markers, "the ranges of the program or foreign trace"},
      {"unobserved_outside_phases",
       named_total_schema("reason", "why lmprof could not see what ran"),
       &Summary::unobserved_outside_phases, "unobserved time in no phase, by reason"},
      {"host_work", host_work, [](const Summary& summary) { return summary.profile.host_work; },
       "the functions behind the time outside ops, in each phase where that matters"},
      {"limits", limits_schema(), &Summary::limits, "the device's measured limits"},
      {"findings", finding_schema(), &Summary::findings, "why it is not faster, costliest first"}};
}

}  // namespace lmprof::schema
