// Collects what a trace says about the recording itself: its setup, its end, and what it lacks.
#pragma once

#include <map>
#include <set>
#include <string_view>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// When the run starts for its totals: with the command, or with the oldest events that were kept.
double start_of_run_ns(const RecordingFacts& recording);

class FactCollector {
 public:
  explicit FactCollector(const trace::Reader& reader) : reader_(&reader) {}

  void add(const trace::RecordingBegin& begin);
  void add(const trace::RecordingEnd& end) { end_ = end; }
  void add(const trace::Property& property);
  void add(const trace::StackSample&) { ++facts_.stack_samples; }
  void add(const trace::Note& note);
  void add(const trace::Pause& pause) {
    pauses_.push_back({static_cast<double>(pause.begin_ns), static_cast<double>(pause.end_ns)});
  }
  void add(const trace::Thinned& time) {
    thinned_.push_back({static_cast<double>(time.begin_ns), static_cast<double>(time.end_ns)});
  }
  void add(const trace::Loss& loss) { losses_[text(loss.reason)] += loss.events; }
  void add(const trace::DroppedMarkers& some) { dropped_[text(some.reason)] += some.markers; }
  void add(const trace::ProbeCost& cost) { probe_cost_ns_[cost.track] += cost.ns; }

  // WorkCounter adds these up. Here they only show that some work was missed.
  void add(const trace::Span& span) {
    has_unobserved_work_ |= span.kind == trace::SpanKind::kUnobserved;
  }
  void add(const trace::MissingTimes& missing) { has_unobserved_work_ |= missing.launch != 0; }

  // Whether the command ended by itself, and nothing was lost.
  bool is_whole() const;
  bool lost_anything() const;
  std::uint64_t lost_events() const;
  RecordingFacts facts(const PhaseLog& log) const;
  Properties properties_of(trace::ContextId context) const;

 private:
  bool is_damaged() const;
  const std::string& text(trace::StringId id) const { return reader_->definitions()[id]; }
  std::vector<std::string> why_incomplete(const PhaseLog& log) const;

  const trace::Reader* reader_;
  RecordingFacts facts_;
  std::vector<Interval> pauses_;
  std::vector<Interval> thinned_;
  bool has_unobserved_work_ = false;
  std::set<std::string_view> noted_;
  std::optional<trace::RecordingEnd> end_;
  std::map<trace::ContextId, Properties> properties_;
  std::map<std::string, std::uint64_t> losses_;
  std::map<std::string, std::uint64_t> dropped_;
  std::map<trace::TrackId, std::uint64_t> probe_cost_ns_;
};

}  // namespace lmprof::analysis
