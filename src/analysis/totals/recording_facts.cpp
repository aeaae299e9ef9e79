// Gathers a recording's properties, notes and losses, and explains why it is incomplete, if it is.
#include "analysis/totals/recording_facts.h"

#include <algorithm>
#include <set>

#include "analysis/phases/by_kind.h"
#include "analysis/totals/thinning.h"
#include "facts/facts.h"

namespace lmprof::analysis {
namespace {

// Linux's numbers, whatever system reads the trace.
std::string signal_name(int signal) {
  static const std::map<int, std::string> kNames = {
      {1, "SIGHUP"},   {2, "SIGINT"},   {3, "SIGQUIT"}, {4, "SIGILL"},
      {6, "SIGABRT"},  {7, "SIGBUS"},   {8, "SIGFPE"},  {9, "SIGKILL"},
      {11, "SIGSEGV"}, {13, "SIGPIPE"}, {15, "SIGTERM"}};
  const auto found = kNames.find(signal);
  return found != kNames.end() ? found->second : "signal " + std::to_string(signal);
}

}  // namespace

double start_of_run_ns(const RecordingFacts& recording) {
  return static_cast<double>(
      std::max(number_of(recording.properties, facts::kCommandStart).value_or(0),
               number_of(recording.properties, facts::kHistoryBegin).value_or(0)));
}

void FactCollector::add(const trace::RecordingBegin& begin) {
  facts_.start_unix_ns = begin.unix_ns;
  facts_.command.clear();
  for (const trace::StringId word : begin.command) facts_.command.push_back(text(word));
}

void FactCollector::add(const trace::Property& property) {
  properties_[property.context][text(property.key)] =
      property.text != trace::StringId{} ? Value(text(property.text)) : Value(property.number);
}

void FactCollector::add(const trace::Note& note) {
  has_unobserved_work_ |= note.missed;
  if (noted_.insert(text(note.text)).second) facts_.notes.push_back(text(note.text));
}

Properties FactCollector::properties_of(trace::ContextId context) const {
  const auto found = properties_.find(context);
  return found != properties_.end() ? found->second : Properties();
}

bool FactCollector::is_damaged() const {
  return reader_->damage().damaged_bytes > 0 || reader_->damage().damaged_records > 0;
}

bool FactCollector::lost_anything() const {
  return !losses_.empty() || is_damaged() || reader_->damage().unwritten_events > 0;
}

std::uint64_t FactCollector::lost_events() const {
  std::uint64_t sum = reader_->damage().unwritten_events;
  for (const auto& [reason, events] : losses_) sum += events;
  return sum;
}

bool FactCollector::is_whole() const { return end_ && end_->signal == 0 && !lost_anything(); }

std::vector<std::string> FactCollector::why_incomplete(const PhaseLog& log) const {
  std::vector<std::string> reasons;
  const trace::Damage& damage = reader_->damage();
  if (damage.unwritten_events > 0) reasons.emplace_back("the disk refused part of the trace");
  if (is_damaged()) reasons.emplace_back("part of the file is damaged, and was skipped");
  if (end_ && end_->signal != 0) {
    reasons.push_back("the command was killed by " + signal_name(end_->signal));
  }
  if (!end_ && damage.unwritten_events == 0) {
    reasons.emplace_back("it is still being recorded, the recorder was killed, or the file is cut");
  }
  const auto unfinished =
      std::find_if(log.phases().begin(), log.phases().end(),
                   [](const Phase& phase) { return phase.outcome == Outcome::kUnfinished; });
  // A process that was attached to goes on with its phase.
  if (reasons.empty() && !properties_of(0).contains(facts::kAttachedTo) &&
      unfinished != log.phases().end()) {
    reasons.push_back("the engine stopped in the middle of " + text(unfinished->name));
  }
  if (!losses_.empty()) reasons.emplace_back("events were lost");
  if (has_unobserved_work_) reasons.emplace_back("part of the run was not observed");
  return reasons;
}

RecordingFacts FactCollector::facts(const PhaseLog& log) const {
  RecordingFacts facts = facts_;
  facts.properties = properties_of(0);
  if (end_) {
    facts.duration_ms = static_cast<double>(end_->host_ns) / kNsPerMs;
    if (!facts.properties.contains(facts::kSource) &&
        !facts.properties.contains(facts::kAttachedTo))
      facts.exit_code = end_->exit_code;
  }
  facts.incomplete_because = why_incomplete(log);
  facts.pauses = merged(pauses_).size();
  facts.paused_ms = covered_length(pauses_) / kNsPerMs;
  facts.is_damaged = is_damaged();
  if (!thinned_.empty()) {
    const auto begin_ns = number_of(facts.properties, facts::kHistoryBegin).value_or(0);
    facts.kept_detail = times_with_detail(thinned_, static_cast<double>(begin_ns), log.phases());
  }
  for (const auto& [reason, events] : losses_) facts.losses.push_back({reason, events});
  if (const std::uint64_t events = reader_->damage().unwritten_events; events > 0) {
    facts.losses.push_back({"events that the disk refused", events});
  }
  facts.lost_events = lost_events();
  for (const auto& [reason, markers] : dropped_) facts.dropped_markers.push_back({reason, markers});

  for (const auto& [track, ns] : probe_cost_ns_) {
    facts.probe_cost_ms = std::max(facts.probe_cost_ms, static_cast<double>(ns) / kNsPerMs);
  }
  double phases_ms = 0;
  double measured_ms = 0;
  std::set<std::string> names;
  ByKind<bool> named;
  for (const Phase& phase : log.phases()) {
    phases_ms += phase.total_ms();
    measured_ms += phase.probe_ns / kNsPerMs;
    named.of(phase, [&] { return names.insert(label_of(phase, reader_->definitions())).second; });
  }
  // The estimate knows nothing of what the engine spends on its own profiler.
  facts.probe_cost_ms = std::max(facts.probe_cost_ms, measured_ms);
  if (phases_ms > 0) facts.probe_cost_percent = 100 * facts.probe_cost_ms / phases_ms;
  facts.phase_names.assign(names.begin(), names.end());
  facts.segment_count = static_cast<int>(log.segment_contexts().size());
  return facts;
}

}  // namespace lmprof::analysis
