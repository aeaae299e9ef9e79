// Declares the columns of the rows that several outputs share. Each entry is {key, title, unit,
// getter, meaning}. A column without a title is left out of tables for people.
#include "schema/rows.h"

namespace lmprof::schema {

using namespace analysis;

namespace {

const Roofline* known_roofline(const auto& row) {
  return row.roofline.is_known() ? &row.roofline : nullptr;
}

const Roofline* gpu_roofline(const PhaseTotal& phase) {
  return phase.gpu_roofline.is_known() ? &phase.gpu_roofline : nullptr;
}

bool has_limit(const Roofline& roofline) { return roofline.limit_ms.value_or(0) > 0; }

// Of some kernels only the arithmetic is known.
Json if_bytes_known(const Roofline& roofline, double value) {
  return roofline.bytes > 0 ? Json(value) : Json();
}

Json bound_of(const Roofline& roofline) {
  if (!has_limit(roofline)) return nullptr;
  return roofline.is_memory_bound() ? "memory" : "arithmetic";
}

// A getter for a figure that JSON has only for a phase whose energy was measured.
auto if_measured(std::optional<double> PhaseTotal::*figure) {
  return [figure](const PhaseTotal& phase) {
    return present_if(phase.energy_j.has_value(), or_null(phase.*figure));
  };
}

const Delays* launch_delay(const GpuUse& use) {
  return use.launch_delay.count > 0 ? &use.launch_delay : nullptr;
}

Json evidence_of(const Finding& finding) {
  Json evidence = Json::object();
  for (const auto& [name, number] : finding.evidence) evidence[name] = number;
  return evidence;
}

}  // namespace

const Schema<TimeSplit>& split_schema() {
  static Schema<TimeSplit> schema = {
      {"kernels_ms", "Kernels", kMs, &TimeSplit::kernels_ms, "the time in which some kernel ran"},
      {"transfers_ms", "Transfers", kMs, &TimeSplit::transfers_ms,
       "the time in which no kernel ran, but data was being copied"},
      {"device_idle_ms", "Device idle", kMs, &TimeSplit::device_idle_ms,
       "the time without either, in which a GPU had work waiting or the program waited for it"},
      {"host_ms", "Host work", kMs, &TimeSplit::host_ms,
       "the time in which the engine did something else, such as building the graph or sampling"},
      {"unobserved_ms", "Unobserved", kMs, &TimeSplit::unobserved_ms,
       "the time in which lmprof could not see what ran; the report gives the reason"}};
  return schema;
}

const Schema<Roofline>& roofline_schema() {
  static Schema<Roofline> schema = {
      {"gflops_per_second", "GFLOP/s", kFlopRate, &Roofline::gflops_per_second, "arithmetic done"},
      {"gigabytes_per_second", "GB/s", kByteRate,
       [](const Roofline& roofline) {
         return if_bytes_known(roofline, roofline.gigabytes_per_second());
       },
       "data moved"},
      {"percent_of_limit", "Of limit", kPercent, &Roofline::percent_of_limit,
       "`limit_ms` over `counted_ms`"},
      {"bound", "Set by", kText, bound_of, "what sets the limit: `memory` or `arithmetic`"},
      {"flops", kNumber, &Roofline::flops, "the operations that the kernels' shapes call for"},
      {"bytes", kEstimatedBytes,
       [](const Roofline& roofline) { return if_bytes_known(roofline, roofline.bytes); },
       "read and written"},
      {"streamed_bytes", kEstimatedBytes,
       [](const Roofline& roofline) { return if_bytes_known(roofline, roofline.streamed_bytes); },
       "of those, weights and the KV cache"},
      {"counted_ms", kMs, &Roofline::counted_ms,
       "the time of the kernels that these figures cover"},
      {"limit_ms", kMs, &Roofline::limit_ms, "the least time that the device needs for them"},
      {"cores", kInteger,
       [](const Roofline& roofline) {
         return has_limit(roofline) && roofline.roof.cores > 0 ? Json(roofline.roof.cores) : Json();
       },
       "the cores that the limit is for; null on a GPU"}};
  return schema;
}

Schema<NamedTotal> named_total_schema(const char* key, const char* meaning) {
  return {{key, kText, &NamedTotal::name, meaning},
          {"count", kInteger, &NamedTotal::count, "how often it occurred"},
          {"total_ms", kMs, &NamedTotal::total_ms, "the time of all occurrences"},
          {"bytes", kBytes,
           [](const NamedTotal& total) {
             return present_if(total.bytes > 0, or_null(total.known_bytes()));
           },
           "only for a copy"}};
}

const Schema<PhaseTotal>& phase_schema() {
  static Schema<PhaseTotal> schema = {
      {"phase", "Phase", kText, &PhaseTotal::name, "the phase's name"},
      {"count", "Count", kInteger, &PhaseTotal::count, "how often it ran"},
      {"tokens", "Tokens", kInteger, &PhaseTotal::known_tokens, "its tokens, if all are known"},
      {"total_ms", "Total ms", kMs, &PhaseTotal::total_ms, "its time, which the parts add up to"},
      {split_schema(), &PhaseTotal::split},
      {"energy_j", "Joules", kJoules, if_measured(&PhaseTotal::energy_j),
       "its energy. JSON has the fields on energy only if all of the phase was measured"},
      {"energy_per_token_j", kJoules, if_measured(&PhaseTotal::energy_per_token_j),
       "its energy over its tokens"},
      {"idle_energy_j", kJoules, if_measured(&PhaseTotal::idle_energy_j),
       "the energy that the device would have used anyway"},
      {"evaluated_tokens", kInteger,
       [](const PhaseTotal& row) {
         return row.tokens_unknown ? Json() : Json(row.evaluated_tokens);
       },
       "its tokens with rejected drafts, and tokens that were evaluated again"},
      {"timed_count", kInteger, &PhaseTotal::timed_count, "of `count`, those whose ops were timed"},
      {"tokens_per_second", kTokenRate, &PhaseTotal::tokens_per_second, "its speed"},
      {"best_tokens_per_second", kTokenRate, &PhaseTotal::best_tokens_per_second,
       "its speed if every kernel ran at its limit"},
      {"estimated", kFlag, &PhaseTotal::estimated, "it has a share of batches that mixed phases"},
      {"overlap_ms", kMs, [](const PhaseTotal& phase) { return phase.split.overlap_ms; },
       "the kernel time beyond `kernels_ms`, where kernels ran side by side"},
      {"roofline", roofline_schema(), known_roofline<PhaseTotal>, "of its kernels on the CPU"},
      {"gpu_roofline", roofline_schema(), gpu_roofline, "of its kernels on GPUs"},
      {"steps", named_total_schema("name", "such as a sampler"), &PhaseTotal::steps,
       "its steps, longest first"},
      {"unobserved", named_total_schema("reason", "why lmprof could not see what ran"),
       &PhaseTotal::unobserved, "its unobserved time, by reason"}};
  return schema;
}

const Schema<OpTotal>& op_schema() {
  static Schema<OpTotal> schema = {
      {"phase", "Phase", kText, &OpTotal::phase, kPhaseMeaning},
      {"op", "Op", kText, &OpTotal::op, "the op, or the name of a kernel that has none"},
      {"backend", "Back end", kText, &OpTotal::backend, "the back end that ran it"},
      {"count", kInteger, &OpTotal::count, "the runs of its kernels"},
      {"total_ms", "Total ms", kMs, &OpTotal::total_ms, "the time of its kernels"},
      {"ms_per_token", "ms/token", kMs, &OpTotal::ms_per_token, "its time over the phase's tokens"},
      {"percent", "Of phase", kPercent, &OpTotal::percent, "its share of the phase"},
      {"roofline", roofline_schema(), known_roofline<OpTotal>, "if its work is known"},
      {"routine", "Routine", kText, &OpTotal::routine, kRoutineMeaning}};
  return schema;
}

const Schema<PartTotal>& part_schema() {
  static Schema<PartTotal> schema = {
      {"phase", "Phase", kText, &PartTotal::phase, kPhaseMeaning},
      {"part", "Part", kText, [](const PartTotal& row) { return name_of(row.part); },
       "the part of the model"},
      {"count", "Count", kInteger, &PartTotal::count, "the runs of its kernels"},
      {"total_ms", "Total ms", kMs, &PartTotal::total_ms, "the time of its kernels"},
      {"ms_per_token", "ms/token", kMs, &PartTotal::ms_per_token,
       "its time over the phase's tokens"},
      {"percent", "Of phase", kPercent, &PartTotal::percent, "its share of the phase"},
      {"percent_of_ops", "Of ops", kPercent, &PartTotal::percent_of_ops,
       "its share of the phase's kernels"}};
  return schema;
}

const Schema<FunctionTotal>& function_schema() {
  static Schema<FunctionTotal> schema = {
      {"function", "Function", kText, &FunctionTotal::function,
       "its name, or in a stripped binary its module and address"},
      {"module", "Module", kText, [](const FunctionTotal& row) { return cell(row.module); },
       "the base name of its binary or Python file"},
      {"self_ms", "Self ms", kMs, &FunctionTotal::self_ms,
       "the CPU time in its own code, on all threads, in user mode"},
      {"total_ms", "Total ms", kMs, &FunctionTotal::total_ms, "the same with all that it called"},
      {"percent", "Self", kPercent, &FunctionTotal::percent,
       "`self_ms` as a share of all functions'"},
      {"samples", kInteger, &FunctionTotal::samples, "the samples behind `self_ms`"},
      {"main_phase", "Mostly in", kText, &FunctionTotal::main_phase,
       "the phase with most of `total_ms`, if any"}};
  return schema;
}

const Schema<ThreadTime>& thread_schema() {
  static Schema<ThreadTime> schema = {
      {"work_ms", "Work ms", kMs, &ThreadTime::work_ms,
       "working; this includes waits that are unknown"},
      {"wait_ms", "Barrier wait ms", kMs, &ThreadTime::wait_ms, "waiting for the other threads"}};
  return schema;
}

const Schema<KernelTotal>& kernel_schema() {
  static const Schema<Shape> tensor = {{"type", kText, &Shape::type, "of its elements"},
                                       {"shape", kList, &Shape::dims, "innermost first"}};
  static Schema<KernelTotal> schema = {
      {"phase", "Phase", kText, &KernelTotal::phase, kPhaseMeaning},
      {"name", "Kernel", kText, &KernelTotal::name, "the kernel's name"},
      {"node", "Node", kText, &KernelTotal::node, "the module or graph node that it works on"},
      {"layer", "Layer", kInteger, &KernelTotal::layer, "the model's layer, from 0"},
      {"op", "Op", kText, &KernelTotal::op, "the operation, such as `MUL_MAT`"},
      {"device", "Device", kText, &KernelTotal::device, "`CPU`, or the GPU's name"},
      {"backend", "Back end", kText, &KernelTotal::backend, "the back end that ran it"},
      {"count", "Count", kInteger, &KernelTotal::count, "the runs"},
      {"total_ms", "Total ms", kMs, &KernelTotal::total_ms, "the wall time of all runs"},
      {"queueing", kFlag, &KernelTotal::is_queueing,
       "it only queued work for a GPU whose own kernels are listed"},
      {"shapes", "Shapes", kText, [](const KernelTotal& row) { return cell(row.shapes_text); },
       "its tensors, or its launch sizes, in the variant that took longest"},
      {"shape_variants", kInteger, &KernelTotal::shape_variants, "how many shapes it ran with"},
      {"opaque", kFlag, &KernelTotal::opaque, "it is work that lmprof could not look into"},
      {"output", tensor, &KernelTotal::output, "of the variant that took longest"},
      {"inputs", tensor, &KernelTotal::inputs, "of that variant"},
      {"global_size", kList, &KernelTotal::global_size, "on a GPU; empty where unknown"},
      {"local_size", kList, &KernelTotal::local_size, "on a GPU; empty where unknown"},
      {"part", kText,
       [](const KernelTotal& row) {
         return row.part ? std::optional<std::string>(name_of(*row.part)) : std::nullopt;
       },
       "its part of the model, unless it serves several"},
      {"roofline", roofline_schema(), known_roofline<KernelTotal>, "if its work is known"},
      {"threads", thread_schema(), &KernelTotal::threads, "each thread of the engine's pool"}};
  return schema;
}

const Schema<TokenRow>& token_schema() {
  static Schema<TokenRow> schema = {
      {"segment", "Segment", kInteger, &TokenRow::segment, kSegmentMeaning},
      {"phase", "Phase", kText,
       [](const TokenRow& row) { return row.is_first ? kPrefill : kDecode; },
       "`prefill` for the first token of an answer, and `decode` for the rest"},
      {"token", "Token", kInteger, &TokenRow::token, "its number in the segment, from 0"},
      {"sequence", "Sequence", kInteger, &TokenRow::sequence, "the sequence, or a server's slot"},
      {"depth", "Depth", kInteger, &TokenRow::depth, "the context depth at which it was made"},
      {"end_ms", "Done at ms", kMs, &TokenRow::end_ms, "when it was done"},
      {"latency_ms", "Latency ms", kMs, &TokenRow::latency_ms,
       "its latency; for the first of an answer, the time to first token"},
      {"evaluation_ms", "Evaluation ms", kMs, &TokenRow::evaluation_ms, "evaluating the model"},
      {"sampling_ms", "Sampling ms", kMs, &TokenRow::sampling_ms, "choosing the token"},
      {"energy_j", "Joules", kJoules, &TokenRow::energy_j, "the energy over its latency"},
      {"cpu_mhz", "CPU MHz", kMegahertz, &TokenRow::cpu_mhz, "of the fastest cluster"},
      {"gpu_mhz", "GPU MHz", kMegahertz, &TokenRow::gpu_mhz, "of the fastest GPU"},
      {"temperature_c", "Celsius", kCelsius, &TokenRow::temperature_c, "of the hottest zone"},
      {"is_first", kFlag, &TokenRow::is_first, "it is the first token of an answer"}};
  return schema;
}

const Schema<GpuUse>& gpu_use_schema() {
  static const Schema<Delays> delays = {{"mean_ms", kMs, &Delays::mean_ms, "the mean"},
                                        {"min_ms", kMs, &Delays::min_ms, "the shortest"},
                                        {"max_ms", kMs, &Delays::max_ms, "the longest"}};
  static Schema<GpuUse> schema = {
      {"phase", "Phase", kText, &GpuUse::phase, kPhaseMeaning},
      {"device", "Device", kText, &GpuUse::device, "the GPU's name"},
      {"kernels", "Kernels", kInteger, &GpuUse::kernels, "the kernels that it ran"},
      {"busy_ms", "Busy ms", kMs, &GpuUse::busy_ms, "the time in which it worked"},
      {"idle_ms", "Idle ms", kMs, &GpuUse::idle_ms,
       "the rest of the phase; without phases, of the time from its first work to its last"},
      {"launch_delay_ms", "Launch delay ms", kMs,
       [](const GpuUse& use) {
         return launch_delay(use) ? Json(use.launch_delay.mean_ms) : Json();
       },
       "the mean time from a kernel's launch to its start"},
      {"transfers", "Copies", kInteger, [](const GpuUse& use) { return use.transfers.count; },
       "the copies that it made"},
      {"transfer_bytes", "Copied", kBytes,
       [](const GpuUse& use) { return use.transfers.known_bytes(); },
       "their size, if that of every copy is known"},
      {"transfers_ms", kMs, [](const GpuUse& use) { return use.transfers.total_ms; }, "their time"},
      {"launch_delay", delays, launch_delay, "from a kernel's launch to its start"}};
  return schema;
}

const Schema<TransferTotal>& transfer_schema() {
  static const Schema<NamedTotal> total = {
      {"name", "Transfer", kText, &NamedTotal::name, "the kind of copy"},
      {"count", "Count", kInteger, &NamedTotal::count, "the copies"},
      {"bytes", "Size", kBytes, &NamedTotal::known_bytes, "if the size of every copy is known"},
      {"total_ms", "Total ms", kMs, &NamedTotal::total_ms, "the time of all copies"}};
  static Schema<TransferTotal> schema = {
      {"phase", "Phase", kText, &TransferTotal::phase, kPhaseMeaning},
      {total.only({"name"}), &TransferTotal::total},
      {"device", "Device", kText, &TransferTotal::device, "the device that made the copies"},
      {total, &TransferTotal::total}};
  return schema;
}

const Schema<SensorTotal>& sensor_schema() {
  static Schema<SensorTotal> schema = {
      {"phase", "Phase", kText, &SensorTotal::phase, "the phase; none for the whole run"},
      {"quantity", "Quantity", kText, &SensorTotal::quantity, "what was measured"},
      {"subject", "Of", kText, &SensorTotal::subject, "the core, zone, rail or process"},
      {"unit", "Unit", kText, &SensorTotal::unit, "the unit of the figures"},
      {"total", "Total", kNumber, &SensorTotal::total, "the increase of a cumulative counter"},
      {"mean", "Mean", kNumber, &SensorTotal::mean, "the mean of a level"},
      {"min", "Min", kNumber, &SensorTotal::min, "the least level, or total"},
      {"max", "Max", kNumber, &SensorTotal::max, "the greatest level, or total"}};
  return schema;
}

const Schema<MarkerTotal>& marker_schema() {
  static Schema<MarkerTotal> schema = {
      {"name", "Marker", kText, &MarkerTotal::name, "the range's name"},
      {"count", "Count", kInteger, &MarkerTotal::count, "the ranges of that name"},
      {"total_ms", "Total ms", kMs, &MarkerTotal::total_ms, "their time"},
      {"domain", "Domain", kText,
       [](const MarkerTotal& marker) { return present_if(!marker.domain.empty(), marker.domain); },
       "only if the range has one"}};
  return schema;
}

const Schema<Finding>& finding_schema() {
  static Schema<Finding> schema = {
      {"id", kText, &Finding::id, "stays the same in later releases"},
      {"title", kText, &Finding::title, "a few words"},
      {"message", kText, &Finding::message, "the evidence, in a sentence or two"},
      {"advice", kText, &Finding::advice, "what to change"},
      {"segment", kInteger, &Finding::segment, "the segment, or 0 if it is about several"},
      {"cost_ms", kMs, &Finding::cost_ms, "the time that it costs"},
      {"paid_by", kText,
       [](const Finding& finding) { return finding.paid_by ? Json(finding.paid_by) : Json(); },
       "the phase, if one alone pays the cost"},
      {"cost_ms_per_token", kMs, &Finding::cost_ms_per_token, "the cost over that phase's tokens"},
      {"cost_percent", kPercent, &Finding::cost_percent,
       "the cost's share of what `percent_of` names"},
      {"percent_of", kText, &Finding::percent_of,
       "`wall time`, `selected time` under a filter, or `requests' wait`"},
      {"cost_is", kText, &Finding::bound_name, "`about`, `at most` or `at least`"},
      {"evidence", kObject, evidence_of, "the numbers behind the message, by name"}};
  return schema;
}

const Schema<RecordingFacts>& recording_schema() {
  static Schema<RecordingFacts> schema = {
      {"complete", kFlag, [](const RecordingFacts& run) { return run.incomplete_because.empty(); },
       "false if the recording was cut short, the file is damaged, events were lost, or a program "
       "or part of its work was not observed"},
      {"lost_events", kInteger, &RecordingFacts::lost_events, "the events that were lost"},
      {"start_unix_ns", kNs, &RecordingFacts::start_unix_ns, "when the recording began"},
      {"duration_ms", kMs, &RecordingFacts::duration_ms, "how long it lasted"},
      {"exit_code", kInteger, &RecordingFacts::exit_code, "the command's exit code"},
      {"paused_ms", kMs, &RecordingFacts::paused_ms, "the time in which a process stood still"},
      {"probe_cost_ms", kMs, &RecordingFacts::probe_cost_ms,
       "the probe's estimate of its own time on its busiest thread, or `wall_time.probe_ms` if "
       "that "
       "is more"}};
  return schema;
}

}  // namespace lmprof::schema
