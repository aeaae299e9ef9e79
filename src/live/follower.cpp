// Feeds the new events of a growing trace to the analysis, and updates the Status from its results.
#include "live/follower.h"

#include <utility>

#include "facts/facts.h"

namespace lmprof::live {
namespace {

using analysis::kTimeout;

// The probe joins consecutive calls to tokenize, detokenize or sample into one phase, and writes
// its end only when the thread does something else. So such a phase may be open although the engine
// is idle.
bool may_stay_open(const std::string& name) {
  return name == analysis::kTokenize || name == analysis::kDetokenize ||
         name == analysis::kSampling;
}

void add_token(const analysis::TokenRow& token, Tokens& tokens) {
  if (token.is_first) {
    tokens.first.add(token.latency_ms);
    tokens.last_first_ms = token.latency_ms;
    return;
  }
  tokens.later.add(token.latency_ms);
  if (tokens.recent_ms.size() == Tokens::kMaxRecent)
    tokens.recent_ms.erase(tokens.recent_ms.begin());
  tokens.recent_ms.push_back(token.latency_ms);
}

}  // namespace

void Follower::notice(const trace::Event& event, Clock::time_point now) {
  constexpr std::size_t kMaxModels = 64;
  const trace::Definitions& defined = trace_.reader().definitions();
  if (const auto* counter = std::get_if<trace::Counter>(&event)) {
    sensors_.add(*counter);
  } else if (const auto* phase = std::get_if<trace::PhaseBegin>(&event)) {
    last_phase_name_ = phase->name;
  } else if (std::holds_alternative<trace::PhaseEnd>(event)) {
    last_phase_read_at_ = now;
  } else if (const auto* loss = std::get_if<trace::Loss>(&event)) {
    losses_.add(*loss);
  } else if (const auto* begin = std::get_if<trace::RecordingBegin>(&event)) {
    // A device's clock says nothing about this machine's.
    recording_began_at_ = processes_.are_on_device()
                              ? now
                              : Clock::time_point(std::chrono::nanoseconds(begin->monotonic_ns));
  } else if (const auto* property = std::get_if<trace::Property>(&event)) {
    if (defined[property->key] == facts::kModelFile && status_.models.size() < kMaxModels)
      status_.models.insert(defined[property->text]);
  }
}

std::optional<std::string> Follower::current_phase(Clock::time_point now) {
  const trace::Definitions& defined = trace_.reader().definitions();
  const bool is_busy = now - last_phase_read_at_ <= kTimeout;
  const analysis::Phase* latest = nullptr;
  for (const analysis::Phase* phase : analysis_.running_phases()) {
    if (!processes_.is_alive(defined[phase->track].pid) ||
        (!is_busy && may_stay_open(defined[phase->name])))
      continue;
    if (latest == nullptr || phase->called_ns > latest->called_ns) latest = phase;
  }
  if (latest != nullptr) return defined[latest->name];
  // The trace is written in chunks, and the last one may end between two phases of a busy engine.
  if (is_busy && last_phase_name_ != trace::StringId{}) return defined[last_phase_name_];
  return std::nullopt;
}

void Follower::update_ops() {
  status_.ops = analysis_.ops();
  std::map<OpLabels, double> estimated_ms;
  for (const analysis::OpTotal& op : status_.ops)
    estimated_ms[{op.phase.value_or(""), op.op, op.backend}] += op.total_ms;
  for (const auto& [labels, ms] : estimated_ms) {
    double& counter = status_.op_counters_ms[labels];
    counter = std::max(counter, ms);
  }
}

const Status& Follower::catch_up(Clock::time_point now) {
  while (std::optional<trace::Event> event = trace_.next(now)) {
    notice(*event, now);
    analysis_.add(std::move(*event), now);
  }
  processes_.update();
  for (const analysis::TokenRow& token : analysis_.update(now)) add_token(token, status_.tokens);
  status_.tokens.recent_per_second = analysis::tokens_per_second(status_.tokens.recent_ms);
  status_.phases = analysis_.phases();
  status_.last_evaluation = analysis_.last_evaluation();
  status_.current_phase = current_phase(now);
  update_ops();

  sensors_.keep_last(analysis::kPowerWindowNs,
                     [this](std::int32_t pid) { return processes_.is_alive(pid); });
  const std::chrono::duration<double, std::nano> recorded = now - recording_began_at_;
  status_.readings = analysis::latest_readings(sensors_, recorded.count());
  status_.lost_events = losses_.lost_events();
  return status_;
}

}  // namespace lmprof::live
