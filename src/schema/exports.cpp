// Declares the columns of each table of the SQLite and data frame exports.
#include "schema/exports.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "facts/facts.h"

namespace lmprof::schema {

using namespace analysis;

namespace {

constexpr Unit id_unit(const char* name, const char* sql_constraint) {
  return {name, Type::kInteger, ColumnKind::kInteger, sql_constraint};
}
// A track is announced again when its name changes, and then replaces its row.
constexpr Unit kRowId = id_unit("integer", "PRIMARY KEY ON CONFLICT REPLACE");
constexpr Unit kKernelId = id_unit("`kernels.id`", "REFERENCES kernels");
constexpr Unit kPhaseId = id_unit("`phases.id`", "REFERENCES phases");
constexpr Unit kTrackId = id_unit("`tracks.id`", "REFERENCES tracks");
constexpr Unit kTextOrNumber{"text or number", Type::kAny};

double in_ms(std::int64_t ns) { return static_cast<double>(ns) / kNsPerMs; }

// A getter for one of a slice's ids. An id of 0 gives no value.
auto id_in(std::uint64_t Slice::*id) {
  return [id](const Slice& slice) { return present_if(slice.*id != 0, slice.*id); };
}

auto argument(const char* key, std::optional<std::int64_t> otherwise = {}) {
  return [key, otherwise](const Slice& slice) { return slice.argument(key, cell(otherwise)); };
}

template <class Row>
auto property(const char* key) {
  return [key](const Row& row) {
    const auto found = row.properties.find(key);
    return found != row.properties.end() ? found->second : Value();
  };
}

auto joined(std::vector<std::string> RecordingFacts::*texts, const char* separator) {
  return
      [=](const RecordingFacts& run) { return fmt::to_string(fmt::join(run.*texts, separator)); };
}

Json launch_of(const Slice& slice) {
  const std::uint64_t launch = slice.starts_flow != 0 ? slice.starts_flow : slice.ends_flow;
  return present_if(launch != 0, launch);
}

// The columns that tables of slices pick from.
Schema<Slice> slice_schema() {
  return {{"name", kText, &Slice::name, "its name"},
          {"phase", kPhaseId, id_in(&Slice::phase), kPhaseMeaning},
          {"track", kTrackId, id_in(&Slice::track), "where it ran"},
          {"begin_ns", kNs, &Slice::begin_ns, "when it began"},
          {"duration_ns", kNs, &Slice::duration_ns, "how long it lasted"},
          {"launch", kInteger, launch_of, "equal for a GPU's work and the call that queued it"},
          {"domain", kText, argument("domain"), "the domain of a marker, if it has one"}};
}

// The columns of one run of a phase, except its id, which SQL and the data frames name differently.
Schema<PhaseRun> phase_run_schema() {
  const Schema<Slice> slice = {
      {"name", kText, &Slice::name,
       "the phase, or `mixed` for a batch of prompt and generated tokens"},
      {"segment", kInteger, argument("segment"), kSegmentMeaning},
      slice_schema().only({"begin_ns", "duration_ns"}),
      {"paused_ns", kNs, argument("paused_ns", 0),
       "the part that is not the phase's, such as the cost of timing its ops"},
      {"tokens", kInteger, argument("tokens"), "its tokens, if they are known"},
      {"depth", kInteger, argument("depth"), "the context depth, if it had one sequence"}};
  const Schema<Phase> phase = {
      {"untouched", kFlag, &Phase::untouched, "its ops were not timed"},
      {"thinned", kFlag, &Phase::is_thinned, "`record --keep` has dropped its ops and steps"},
      {"begin_ms", kMs, [](const Phase& run) { return run.time.begin / kNsPerMs; },
       "when it began"},
      {"total_ms", kMs, &Phase::total_ms, "its own time, so without `paused_ns`"}};
  return {{slice, [](const PhaseRun& run) -> const Slice& { return run.slice; }},
          {phase, [](const PhaseRun& run) -> const Phase& { return run.phase; }},
          {split_schema(), &PhaseRun::split},
          {"energy_j", kJoules, [](const PhaseRun& run) { return run.phase.energy_j; },
           "its energy, where power was measured"}};
}

std::uint64_t phase_run_id(const PhaseRun& run) { return run.slice.phase; }

}  // namespace

SqlTables sql_tables() {
  const Schema<Slice> slice = slice_schema();
  const Schema<Slice> kernel_run = {
      {"kernel", kKernelId, id_in(&Slice::kernel), "what ran"},
      slice.only({"phase", "track", "begin_ns", "duration_ns"}),
      {"wait_ns", kNs, argument("barrier_wait_ns"), "the part spent at barriers"},
      slice.only({"launch"}),
      {"inner_ns", kNs, argument("inner_ns", 0), "the part spent in kernels that it called"}};
  return {
      .phases = {"phases",
                 "time that a phase ran",
                 {{"id", kRowId, phase_run_id, "from 1"}, phase_run_schema()}},
      // The columns of lmprof 0.1 come first, in that release's order.
      .tokens = {"tokens",
                 "generated token",
                 {token_schema().only({"segment", "token", "sequence", "depth", "is_first",
                                       "end_ms", "latency_ms", "energy_j"}),
                  token_schema()}},
      .kernels = {"kernels",
                  "distinct kernel and shape",
                  {{"id", kRowId, &Slice::kernel, "from 1"},
                   slice.only({"name"}),
                   {"op", kText, argument("op"), "the operation, such as `MUL_MAT`"},
                   {"layer", kInteger, argument("layer"), "the model's layer, from 0"},
                   {"node", kText, argument("node"), "the module or graph node that it works on"},
                   {"device", kText, &Slice::device, "`CPU`, or the GPU's name"},
                   {"backend", kText, argument("backend"), "the back end that ran it"},
                   {"shapes", kText, argument("shapes"), "its tensors"},
                   {"sizes", kText, argument("sizes"), "on a GPU, its launch sizes"}}},
      .kernel_runs = {"kernel_runs",
                      "timed run of a kernel, in wall time. Untouched phases have none, so sums "
                      "are of the timed ones",
                      kernel_run},
      .worker_runs = {"worker_runs", "further CPU thread's share of such a run", kernel_run},
      .spans = {"spans",
                "other range of time. They may nest",
                {{"kind", kText, &Slice::category,
                  "`step`, `marker`, `transfer`, `launch`, `wait`, `build` or `unobserved`"},
                 slice.only({"name", "phase", "track", "begin_ns", "duration_ns"}),
                 {"bytes", kBytes, argument("bytes"), "the size of a transfer"},
                 slice.only({"launch", "domain"})}},
      .samples = {"samples",
                  "reading of a sensor",
                  {{"track", kTrackId, [](const Sample& row) { return row.track.id; },
                    "the sensor"},
                   {"time_ns", kNs, &Sample::time_ns, "when it was read"},
                   {"value", kNumber, &Sample::value, "in the unit that its track's name gives"}}},
      .tracks = {"tracks",
                 "thread, GPU queue or sensor",
                 {{"id", kRowId, &TimelineTrack::id, "from 1"},
                  {"pid", kInteger, &TimelineTrack::pid, "its process's id"},
                  {"process", kText, &TimelineTrack::process_name, "its process's name"},
                  {"tid", kInteger, &TimelineTrack::tid, "a thread's id"},
                  {"name", kText, &TimelineTrack::name, "its name"}}},
      .facts = {"facts",
                "setting or fact",
                {{"segment", kInteger, &Fact::segment, "`NULL` for the whole recording"},
                 {"key", kText, &Fact::key, "such as `complete`, `lost_events` or `model.file`"},
                 {"value", kTextOrNumber, &Fact::value, "its value"}}}};
}

DataFrames data_frames() {
  const auto of_run = property<RecordingFacts>;
  const auto of_segment = property<Segment>;
  // An unknown back end is null here, and an empty text in the JSON report.
  const Schema<KernelTotal> kernel = {
      kernel_schema().only({"phase", "name", "op", "node", "layer", "device"}),
      {"backend", kText, [](const KernelTotal& row) { return cell(row.backend); },
       "the back end that ran it"},
      kernel_schema()};
  const Schema<TimelineTrack> sensor = {
      {"subject", kText, &TimelineTrack::subject, "the core, zone, rail or process"},
      {"quantity", kText, &TimelineTrack::quantity, "what was measured"},
      {"unit", kText, [](const TimelineTrack& track) { return cell(track.unit); }, "of `value`"},
      {"pid", kInteger, &TimelineTrack::pid, "the process that it belongs to"}};
  return {
      .recordings = {"recordings",
                     "trace",
                     {{"command", kText, joined(&RecordingFacts::command, " "), "the command line"},
                      recording_schema(),
                      {"cpu", kText, of_run(facts::kCpu), "the processor's name"},
                      {"system", kText, of_run(facts::kSystem), "the operating system"},
                      {"notes", kText, joined(&RecordingFacts::notes, "\n"),
                       "what could not be observed and why, a line each"}}},
      .segments = {"segments",
                   "model and context",
                   {{"segment", kInteger, &Segment::number, kSegmentMeaning},
                    {"engine", kText, of_segment(facts::kEngine), "the engine's name"},
                    {"model", kText, of_segment(facts::kModelFile), "the model's file"},
                    {"description", kText, of_segment(facts::kModelDescription),
                     "the model's kind"},
                    {"threads", kInteger, of_segment(facts::kThreads), "the engine's threads"}}},
      .phases = {"phases",
                 "time that a phase ran",
                 {{"phase_id", kInteger, phase_run_id, "from 1"}, phase_run_schema()}},
      .tokens = {"tokens", "generated token", token_schema()},
      .kernels = {"kernels", "kernel, in each segment and phase", with_segment(kernel)},
      .counters = {"counters",
                   "reading of a sensor or counter",
                   {{sensor, [](const Sample& row) -> const TimelineTrack& { return row.track; }},
                    {"time_ms", kMs, [](const Sample& row) { return in_ms(row.time_ns); },
                     "when it was read"},
                    {"value", kNumber, &Sample::value, "the reading"}}},
      .markers = {
          "markers",
          "range",
          {slice_schema().only({"name", "domain"}),
           {"begin_ms", kMs, [](const Slice& row) { return in_ms(row.begin_ns); }, "when it began"},
           {"total_ms", kMs, [](const Slice& row) { return in_ms(row.duration_ns()); },
            "how long it lasted"},
           {"phase_id", kInteger, id_in(&Slice::phase), kPhaseMeaning}}}};
}

}  // namespace lmprof::schema
