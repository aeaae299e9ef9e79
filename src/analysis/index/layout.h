// What an index file holds: blocks, then its head, and last the head's offset in 8 bytes. Each
// block and the head are packed as a trace's chunk is, with a checksum.
#pragma once

#include "analysis/index/packing.h"
#include "analysis/settled_run.h"

namespace lmprof::analysis {

inline constexpr std::size_t kItemsInBlock = 1024;

// A list of items in the index, or a chunk in the trace, with all the time that it bears on.
struct Block {
  std::uint64_t offset = 0;
  Interval time = kNoTime;
};

using Reading = std::pair<double, double>;  // a sensor's time and value

struct IndexedSensor {
  SensorTotals::Key key;
  std::string subject;
  std::string quantity;
  std::string unit;
  std::int32_t pid = 0;
  std::vector<Reading> ends;  // the first, and the last if it is another
  std::vector<Block> between;
};

struct IndexHead {
  RunTotals totals;
  // By id, from 1. Strings and tracks keep those of the full read. Of kernels there are only those
  // of the first steps, with ids of their own.
  std::vector<std::string> strings;
  std::vector<trace::Track> tracks;
  std::vector<trace::Kernel> kernels;

  std::vector<Block> chunks;                // each may be listed with several times
  std::vector<trace::PhaseId> lost_phases;  // in order. Their work counts as outside phases

  std::vector<Block> phases;
  std::vector<Block> tokens;
  std::vector<Block> requests;
  std::uint64_t request_count = 0;
  std::vector<Block> samples;
  std::vector<IndexedSensor> sensors;
};

// The time that an item bears on: that in which a filter selects it, and that which it lasts.
inline Interval reach_of(const Phase& phase) { return hull(phase.time, phase.called_ns); }
inline Interval reach_of(const TokenRow& row) { return hull(row.time(), row.origin.called_ns); }
inline Interval reach_of(const RequestRow& row) { return hull(row.time(), row.origin.called_ns); }
inline Interval reach_of(const JoinedSample& sample) { return {sample.ns, sample.ns}; }

LMPROF_PACKED(Interval, begin, end);
LMPROF_PACKED(Block, offset, time);
LMPROF_PACKED(IndexedSensor, key, subject, quantity, unit, pid, ends, between);
LMPROF_PACKED(IndexHead, totals, strings, tracks, kernels, chunks, lost_phases, phases, tokens,
              requests, request_count, samples, sensors);

LMPROF_PACKED(trace::Track, kind, clock, pid, tid, process_name, name, device);
LMPROF_PACKED(trace::Tensor, type, dims);
LMPROF_PACKED(trace::Kernel, name, op, layer, device, backend, step, opaque, output, inputs,
              global_size, local_size, node, weight);

LMPROF_PACKED(RunTotals, recording, wall_time, segment_properties, gpus, missing_times,
              misses_work_outside_phases, longest_delay_outside_phases_ns, sensors, energy,
              why_no_energy, memory, experts, first_steps, stacks);
LMPROF_PACKED(RecordingFacts, command, start_unix_ns, duration_ms, exit_code, properties,
              incomplete_because, lost_events, is_damaged, losses, dropped_markers, notes,
              kept_detail, pauses, paused_ms, probe_cost_ms, probe_cost_percent, segment_count,
              phase_names, observed_anything, stack_samples);
LMPROF_PACKED(Loss, reason, events);
LMPROF_PACKED(WallTime, total_ms, overlap_ms, probe_ms, outside_ms, time);
LMPROF_PACKED(Gpu, name, clock_error_ms, peaks, states_its_peak);
LMPROF_PACKED(Peaks, memory_gb_per_second, float_gflops, int8_gops, streaming);
LMPROF_PACKED(SensorTotal, subject, quantity, unit, phase, total, mean, min, max);
LMPROF_PACKED(Energy, rails, step_ms, idle_w, total_j);
LMPROF_PACKED(Memory, peak_bytes, weights_bytes, kv_cache_bytes, compute_bytes);
LMPROF_PACKED(ExpertTotal, segment, layer, expert, runs, steps, bytes);
LMPROF_PACKED(Stacks, functions, nodes, threads, evaluation_samples, under_way, has_phases);
LMPROF_PACKED(Function, name, module, is_named);
LMPROF_PACKED(CallNode, caller, function);
LMPROF_PACKED(SampledThread, pid, tid, process_name, name);

LMPROF_PACKED(JoinedSample, ns, ms, node, thread, segment, token, is_workers, is_wait, is_host_work,
              is_own_work, phase, op, measured_ms, elapsed_ms);
LMPROF_PACKED(Origin, token, called_ns);
LMPROF_PACKED(TokenRow, segment, token, sequence, depth, is_first, end_ms, latency_ms,
              evaluation_ms, sampling_ms, request, probe_ms, energy_j, cpu_mhz, gpu_mhz,
              temperature_c, origin);
LMPROF_PACKED(Drafts, offered, accepted);
LMPROF_PACKED(Stages, ms);
LMPROF_PACKED(RequestRow, segment, sequence, begin_ms, queued_ms, reused_tokens, prompt_tokens,
              generated_tokens, drafts, first_token_ms, total_ms, encode_ms, prefill_ms, decode_ms,
              sampling_ms, prefill_j, generation_j, first_sampling_j, memory_bytes, temperature_c,
              end_ms, number, servers_id, id, wait, blocked_by_prompts_ms, slowest_token_ms,
              at_once, origin);
LMPROF_PACKED(TimeSplit, kernels_ms, transfers_ms, device_idle_ms, host_ms, unobserved_ms,
              overlap_ms);
LMPROF_PACKED(trace::SequenceTokens, sequence, depth, tokens, phase, repeated, input, outputs,
              seen_before, servers_id, request, discarded, drafts, accepted, is_past_end,
              follows_pause, lead_ns);

// Its bit fields and its compact lists pass through plain copies.
template <>
struct Fields<Phase> {
  static void visit(auto& phase, auto& io) {
    auto& [id, name, track, context, detail, outcome, has_end, is_settled, encloses, tokens_unknown,
           is_compared, awaits_verdict, awaits_end, has_late_work, untouched, is_thinned,
           is_auxiliary, round, is_unobserved, segment, token, called_ns, time, paused_ns, probe_ns,
           ops, tokens, padding, calls, sequences, parts, energy_j] = phase;
    std::array<bool, 5> bits = {has_end, is_settled, encloses, tokens_unknown, has_late_work};
    std::vector<trace::SequenceTokens> list(sequences.begin(), sequences.end());
    std::optional<TimeSplit> split = parts ? std::optional(*parts) : std::nullopt;
    io(bits, name, track, context, detail, outcome, untouched, is_thinned, is_auxiliary, round,
       is_unobserved, segment, paused_ns, probe_ns, ops, tokens, padding, calls, list, split,
       energy_j, id, token, called_ns, time);
    if constexpr (std::same_as<decltype(io), Unpacker&>) {
      has_end = bits[0];
      is_settled = bits[1];
      encloses = bits[2];
      tokens_unknown = bits[3];
      has_late_work = bits[4];
      sequences = PhaseParts(list);
      if (split) parts = Boxed(*split);
    }
  }
};

#undef LMPROF_PACKED

}  // namespace lmprof::analysis
