// Finds the tokens and requests that take longer than --save-when allows, as their phases are
// written.
//
// Analysis has the exact rules for what a request is, but needs later events for them, and does not
// run on a device. These simpler ones agree with it on ordinary prompts and answers.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "record/flight/flight_plan.h"
#include "trace/clocks.h"
#include "trace/written_definitions.h"

namespace lmprof::record {

class SlowWatch {
 public:
  SlowWatch(SlowLimits limits, const trace::WrittenDefinitions& defined)
      : limits_(limits), defined_(&defined) {}

  void add(const trace::Event& event);
  // When the earliest of those began that were found since the last call, or are overdue now.
  std::optional<double> take_slow_since_ns(double now_ns);

 private:
  struct OpenPhase {
    trace::PhaseBegin begin;
    double begin_ns = 0;
    bool is_sampling = false;
  };
  struct Request {
    double begin_ns = 0;
    double token_begin_ns = 0;
    std::int64_t next_depth = -1;
    bool is_answering = false;
    bool samples = false;  // then a token ends with its sampling, and else with its batch
  };
  using SequenceId = std::pair<trace::ContextId, std::int32_t>;

  void open(const trace::PhaseBegin& begin);
  void close(const trace::PhaseEnd& end);
  bool is_step(const OpenPhase& phase, const trace::SequenceTokens& part,
               std::int64_t next_depth) const;
  Request request_in(const OpenPhase& phase, const trace::SequenceTokens& part) const;
  void check(const OpenPhase& phase, double end_ns);

  SlowLimits limits_;
  const trace::WrittenDefinitions* defined_;
  std::optional<trace::ClockSnapshot> first_snapshot_;
  trace::Clocks clocks_;
  std::map<trace::PhaseId, OpenPhase> open_;
  std::map<SequenceId, Request> requests_;
  std::optional<double> slow_since_ns_;
};

}  // namespace lmprof::record
