// Joins each stack sample to its phase, token and op. That takes the whole run: it shows which
// threads are workers, and how much time a sample stands for.
#pragma once

#include "analysis/phases/phase_log.h"
#include "analysis/samples/sample_log.h"

namespace lmprof::analysis {

// What all samples share.
struct Stacks {
  // As in Profile.
  std::vector<Function> functions = Profile().functions;
  std::vector<CallNode> nodes = Profile().nodes;
  std::vector<SampledThread> threads;
  // By node, the samples of a thread in its own evaluation. They show the way to the model.
  std::map<std::uint32_t, std::uint64_t> evaluation_samples;
  Interval under_way;  // from the first use of a model to the last
  bool has_phases = false;
};

struct JoinedSample {
  double ns = 0;
  float ms = 0;
  std::uint32_t node = 0;
  std::uint32_t thread = 0;
  // Set between two phases of an answer, to the next phase's segment and token.
  int segment = 0;
  std::int32_t token = -1;
  bool is_workers = false;
  bool is_wait = false;       // its thread was asleep, outside phases
  bool is_host_work = false;  // in an evaluation, only in a step whose ops were timed
  bool is_own_work = false;   // outside phases, in a process whose engine has begun
  trace::PhaseId phase = 0;
  // The name and back end of the op whose routine it shows.
  std::optional<std::pair<trace::StringId, trace::StringId>> op{};
  // Of host work and own work. See MeasuredTime.
  double measured_ms = 0;
  double elapsed_ms = 0;
};

struct JoinedSamples {
  Stacks stacks;
  std::vector<JoinedSample> samples;  // by thread and then by time, with the waits last
};

// Call it once the phases are settled. `has_gpu` leaves out the host work of evaluations, since a
// thread that spins until the GPU is done would pass for it.
JoinedSamples join_samples(const SampleLog& log, const Phases& phases,
                           const trace::Definitions& defined, Interval run, bool has_gpu);

}  // namespace lmprof::analysis
