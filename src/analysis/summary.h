// What analysis finds in a trace. Reports format these structs and compute nothing.
#pragma once

#include "analysis/account/account.h"
#include "analysis/filter.h"
#include "analysis/samples/profile.h"
#include "analysis/totals/totals.h"
#include "engines/remedy.h"

namespace lmprof::analysis {

struct TokenRow {
  int segment = 0;
  std::int64_t token = 0;
  std::int32_t sequence = 0;
  std::optional<std::int32_t> depth;
  bool is_first = false;  // of an answer: its latency is the time to first token
  double end_ms = 0;
  double latency_ms = 0;
  double evaluation_ms = 0;
  std::optional<double> sampling_ms;
  std::uint32_t request = 0;
  double probe_ms = 0;  // what timing its ops took, which is no part of the times above
  // Measured over the token's latency. The last three are of the fastest cluster or GPU, and of the
  // hottest zone.
  std::optional<double> energy_j;
  std::optional<double> cpu_mhz;
  std::optional<double> gpu_mhz;
  std::optional<double> temperature_c;
  Origin origin{};

  Interval time() const { return {(end_ms - latency_ms - probe_ms) * kNsPerMs, end_ms * kNsPerMs}; }
};

struct BatchRow {
  int segment = 0;
  std::string phase;
  double begin_ms = 0;
  double total_ms = 0;
  std::optional<std::uint64_t> tokens;  // empty if unknown
  std::size_t sequences = 0;
  std::optional<std::int32_t> depth;  // the deepest sequence's
  TimeSplit split;
  bool has_ops = true;  // else they were not timed, or were dropped
  double end_ms = 0;  // later than begin_ms + total_ms by any pause and the cost of timing its ops
  std::optional<std::uint64_t> padded_tokens{};
};

// One prompt and its answer.
struct RequestRow {
  int segment = 0;
  std::int32_t sequence = 0;
  double begin_ms = 0;  // of its first batch, or of the encoder before it
  std::optional<double> queued_ms;
  std::optional<std::int32_t> reused_tokens;
  std::uint64_t prompt_tokens = 0;  // evaluated
  std::uint64_t generated_tokens = 0;
  Drafts drafts;
  std::optional<double> first_token_ms;  // after the queue
  double total_ms = 0;                   // likewise
  // Its share of each batch, by tokens.
  double encode_ms = 0;
  double prefill_ms = 0;
  double decode_ms = 0;
  double sampling_ms = 0;
  std::optional<double> prefill_j = 0;
  std::optional<double> generation_j = 0;  // decode and sampling
  double first_sampling_j = 0;             // the part of that before the first token was there
  // The highest values while the request ran.
  std::optional<double> memory_bytes;
  std::optional<double> temperature_c;

  double end_ms = 0;
  std::int64_t number = 0;  // from 0, whatever the filter
  std::optional<std::uint32_t> servers_id;
  std::uint32_t id = 0;  // as in TokenRow::request
  // From its arrival to its end. A batch that it decodes in together with others counts in full.
  Stages wait;
  double blocked_by_prompts_ms = 0;  // of the blocked time, others' prefill during its answer
  double slowest_token_ms = 0;       // after the first
  int at_once = 1;  // the requests that were there once it had arrived, whatever the filter
  Origin origin{};

  Interval time() const {
    return {(begin_ms - queued_ms.value_or(0)) * kNsPerMs, end_ms * kNsPerMs};
  }
};

// Why a run is slow.
struct Finding {
  enum class Bound { kAbout, kAtMost, kAtLeast };

  std::string id;
  std::string title;    // a few words
  std::string message;  // the evidence, in a sentence or two
  std::string advice;   // what holds for any engine; the remedy's text is appended
  engines::Remedy remedy;
  double cost_ms = 0;
  Bound bound = Bound::kAbout;
  std::vector<std::pair<std::string, double>> evidence;
  const char* paid_by = nullptr;            // the phase, if one alone pays the cost
  int segment = 0;                          // 0 if it is about the whole run
  std::optional<double> cost_ms_per_token;  // of that phase
  double cost_percent = 0;
  const char* percent_of = "wall time";

  const char* bound_name() const {
    return bound == Bound::kAtMost ? "at most" : bound == Bound::kAtLeast ? "at least" : "about";
  }
};

struct Loss {
  std::string reason;
  std::uint64_t events = 0;
};

// What is known about the recording as a whole. Filters don't change it.
struct RecordingFacts {
  std::vector<std::string> command;
  std::optional<std::int64_t> start_unix_ns;
  std::optional<double> duration_ms;
  std::optional<int> exit_code;
  Properties properties;

  std::vector<std::string> incomplete_because;  // empty if it is complete
  std::uint64_t lost_events = 0;
  bool is_damaged = false;  // so that more were lost than are counted
  std::vector<Loss> losses;
  std::vector<Loss> dropped_markers;
  std::vector<std::string> notes;
  // If `record --keep` has dropped detail, the times that still have all of theirs.
  std::optional<std::vector<Interval>> kept_detail;

  std::uint64_t pauses = 0;  // in which a process stood still
  double paused_ms = 0;

  double probe_cost_ms = 0;                  // as estimated or measured, whichever is more
  std::optional<double> probe_cost_percent;  // of the time in phases
  int segment_count = 0;
  std::vector<std::string> phase_names;
  bool observed_anything = false;  // by the probe
  std::uint64_t stack_samples = 0;
};

// The phases' time, less `overlap_ms`, plus `probe_ms` and `outside_ms`, is `total_ms`.
struct WallTime {
  double total_ms = 0;    // from the command's start to its end
  double overlap_ms = 0;  // in which phases of several threads ran side by side
  double probe_ms = 0;    // that timing ops was measured to take, and that is in no phase
  double outside_ms = 0;
  Interval time;
};

// What a short stretch of the run went to.
struct RunSlice {
  double begin_ms = 0;
  Stages stages;
  std::optional<double> resident_bytes;  // of the largest process
};

struct Summary {
  RecordingFacts recording;
  std::optional<WallTime> wall_time;  // empty under a filter
  bool is_filtered = false;
  // Detail was dropped from the time that it covers. Its ops are then only those that were kept,
  // and add up to a part of its phases.
  bool is_thinned = false;
  Totals totals;
  std::vector<Segment> segments;
  std::vector<MarkerTotal> markers;
  std::vector<SensorTotal> sensors;  // over the whole recording
  std::optional<Energy> energy;
  std::string why_no_energy;  // if it is not simply that nothing measures power
  Memory memory;
  std::vector<RunSlice> slices;  // of the whole run, in equal lengths
  std::vector<Gpu> gpus;
  std::vector<NamedTotal> builds;
  std::vector<NamedTotal> device_waits;
  std::vector<Loss> missing_times;  // of device work, in the whole trace
  std::vector<NamedTotal> unobserved_outside_phases;
  std::vector<TokenRow> tokens;
  std::vector<BatchRow> batches;
  std::vector<RequestRow> requests;
  std::vector<ExpertTotal> experts;
  Profile profile;
  Account account;
  std::optional<Limits> limits;
  std::vector<Finding> findings;  // costliest first

  bool has_several_segments() const {
    int count = 0;
    return std::ranges::any_of(segments, [&](const Segment& segment) {
      return segment.number > 0 && !segment.is_helper && ++count > 1;
    });
  }
  bool is_empty() const { return totals.is_empty() && markers.empty(); }
};

}  // namespace lmprof::analysis
