#include "live/follower.h"

#include <utility>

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
  std::deque<analysis::Phase> settled = phases_.take_settled();
  probe_cost_.take_out_of(settled);
  std::vector<const analysis::Phase*> phases;
  for (const analysis::Phase& phase : settled) {
    phases.push_back(&phase);
    tokens_.add(phase);
    if (phase.is_evaluation() && !phase.is_help)
      status_.last_evaluation = analysis::label_of(phase, defined);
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

// Whether the thread that a verdict waits for has. Then its next batch is not about to come.
bool Follower::has_gone_quiet() {
  constexpr std::chrono::minutes kLongestBatch{1};
  if (std::exchange(awaited_, classifier_.awaited()) != classifier_.awaited())
    awaited_since_ = Clock::now();
  return awaited_ &&
         Clock::now() - awaited_since_ >= (classifier_.is_evaluating() ? kLongestBatch : kPatience);
}

void Follower::read_on() {
  while (const std::optional<trace::Event> event = classifier_.next_so_far()) {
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
}

const Status& Follower::catch_up() {
  read_on();
  while (has_gone_quiet()) {
    classifier_.stop_waiting();
    read_on();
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
