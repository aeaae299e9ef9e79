#include "live/follower.h"

#include "analysis/totals/phase_totals.h"

namespace lmprof::live {

void Follower::add(const trace::Property& property) {
  constexpr std::size_t kMostModels = 64;
  const trace::Definitions& defined = reader_.definitions();
  if (defined[property.key] == "model.file" && status_.models.size() < kMostModels)
    status_.models.insert(defined[property.text]);
}

void Follower::count_settled_phases() {
  const trace::Definitions& defined = reader_.definitions();
  const std::deque<analysis::Phase> settled = phases_.take_settled();
  std::vector<const analysis::Phase*> phases;
  for (const analysis::Phase& phase : settled) {
    phases.push_back(&phase);
    tokens_.add(phase);
    if (phase.is_evaluation()) status_.last_evaluation = analysis::label_of(phase, defined);
  }
  analysis::Totals totals;
  analysis::add_up_phases(phases, {}, {}, defined, totals);
  for (const analysis::PhaseTotal& more : totals.phases) {
    PhaseSum& sum = status_.phases[more.name];
    sum.calls += more.count;
    sum.tokens += more.tokens;
    sum.total_ms += more.total_ms;
  }
}

const Status& Follower::catch_up() {
  while (const std::optional<trace::Event> event = reader_.next()) {
    std::visit(
        [this]<class Event>(const Event& value) {
          if constexpr (std::same_as<Event, trace::PhaseBegin>) tokens_.add(value);
          if constexpr (std::same_as<Event, trace::Counter>) readings_.add(value);
          if constexpr (std::same_as<Event, trace::Property>) add(value);
          if constexpr (std::same_as<Event, trace::Loss>) lost_before_the_file_ += value.events;
          if constexpr (requires { phases_.add(value); }) phases_.add(value);
        },
        *event);
  }
  count_settled_phases();
  tokens_.count_into(status_.tokens);
  status_.current_phase = phases_.current();
  status_.ops = phases_.ops().longest_first();
  status_.readings = readings_.list();
  status_.lost_events = lost_before_the_file_ + reader_.damage().unwritten_events;
  return status_;
}

}  // namespace lmprof::live
