// Passes each event to the collectors, and at the end of the trace settles the run from them.
#include "analysis/analyzer.h"

#include <utility>

#include "analysis/classifier/classifier.h"
#include "analysis/phases/probe_cost.h"
#include "analysis/phases/requests.h"
#include "analysis/phases/tokens.h"
#include "analysis/selection.h"
#include "analysis/sensors/memory.h"
#include "analysis/totals/wall_time.h"
#include "facts/facts.h"

namespace lmprof::analysis {

Analyzer::Analyzer(const trace::Reader& reader, Filter filter)
    : reader_(&reader),
      filter_(std::move(filter)),
      run_(reader),
      facts_(reader),
      work_(reader, filter_, run_.log) {}

void Analyzer::add(trace::Event event) {
  std::visit(
      [this]<class Event>(const Event& value) {
        if constexpr (std::same_as<Event, trace::Counter>) run_.sensors.add(value);
        if constexpr (std::same_as<Event, trace::Unanswered>)
          unanswered_.push_back(
              {static_cast<double>(value.arrived_ns), static_cast<double>(value.seen_ns)});
        if constexpr (requires { facts_.add(value); }) facts_.add(value);
        if constexpr (requires { samples_.add(value); }) samples_.add(value);
        if constexpr (requires { first_steps_.add(value); }) first_steps_.add(value);
        if constexpr (requires { experts_.add(value); }) experts_.add(value);
      },
      event);
  work_.add(std::move(event));
}

void Analyzer::add_all(trace::Reader& reader) {
  Classifier classifier(reader);
  while (std::optional<trace::Event> event = classifier.next()) add(std::move(*event));
}

void Analyzer::settle_phases() {
  if (facts_.is_whole()) run_.log.fail_abandoned_phases();
  work_.finish(facts_.lost_anything());
  run_.log.assign_remaining_segments();
  take_out_probe_cost(run_.log.phases());
}

void Analyzer::add_up_recording() {
  const PhaseLog& log = run_.log;
  const WorkTotals& work = work_.totals();
  RunTotals& totals = run_.totals;
  totals.recording = facts_.facts(log);
  totals.recording.observed_anything = work.saw_work || !log.phases().empty();
  totals.wall_time = account_for_wall_time(log.phases(), totals.recording);
  for (const trace::ContextId context : log.segment_contexts())
    totals.segment_properties.push_back(facts_.properties_of(context));
  totals.gpus = work.devices.gpus();
  for (const auto& [reason, count] : work.missing_times)
    totals.missing_times.push_back({reason, count});
  totals.misses_work_outside_phases = work.misses_work_outside_phases;
  totals.longest_delay_outside_phases_ns = work.longest_delay_outside_phases_ns;
  totals.sensors = run_.sensors.over_recording();
  totals.memory = memory_of(run_.sensors, log.phases(), reader_->definitions());
  totals.experts = experts_.list(log);
  totals.first_steps = first_steps_.steps();
}

void Analyzer::add_energy(const PowerChoice& choice) {
  RunTotals& totals = run_.totals;
  const PowerCurve power(run_.sensors, totals.recording, choice);
  totals.energy = power.describe(totals.recording);
  totals.why_no_energy = power.why_none();
  if (!totals.energy) return;
  for (Phase& phase : run_.log.phases()) {
    phase.energy_j = power.joules(phase.time);
    if (!phase.energy_j)
      totals.why_no_energy =
          "power was measured for only part of the run, so some phases have none";
    if (phase.energy_j && phase.paused_ns + phase.probe_ns > 0)
      *phase.energy_j *= phase.total_ms() * kNsPerMs / phase.time.length();
  }
  for (TokenRow& token : run_.tokens) {
    token.energy_j = power.joules(token.time());
    if (token.energy_j && token.probe_ms > 0)
      *token.energy_j *= token.latency_ms / (token.latency_ms + token.probe_ms);
  }
}

ServerLog Analyzer::server_log() {
  ServerLog server{std::move(unanswered_), run_.sensors.process_starts()};
  int segment = 0;
  for (const Properties& properties : run_.totals.segment_properties) {
    ++segment;
    if (const auto ms = number_of(properties, facts::kStartUpTime))
      server.start_ups_ns[segment] = static_cast<double>(*ms) * kNsPerMs;
  }
  return server;
}

const SettledRun& Analyzer::settle(const PowerChoice& power) {
  const trace::Definitions& defined = reader_->definitions();
  const Phases& phases = run_.log.phases();
  settle_phases();
  add_up_recording();
  run_.tokens = list_tokens(phases, defined);
  add_energy(power);
  run_.requests = list_requests(phases, run_.tokens, server_log(), defined);
  JoinedSamples joined = join_samples(std::exchange(samples_, SampleLog(*reader_)), phases, defined,
                                      run_.totals.wall_time.time, !run_.totals.gpus.empty());
  run_.totals.stacks = std::move(joined.stacks);
  run_.samples = std::move(joined.samples);
  return run_;
}

Summary Analyzer::summarize() {
  return summarize_selection(run_, work_.totals(), filter_, reader_->definitions());
}

Summary Analyzer::finish(const PowerChoice& power) {
  settle(power);
  return summarize();
}

Summary summarize(trace::Reader& reader, const Filter& filter, const PowerChoice& power) {
  Analyzer analyzer(reader, filter);
  analyzer.add_all(reader);
  return analyzer.finish(power);
}

}  // namespace lmprof::analysis
