// Writes the facts that a probe reports about an engine, one after the other in time.
#pragma once

#include <functional>

#include "unit/scratch_trace.h"

namespace lmprof::testing {

struct Facts : ScratchTrace {
  using Parts = std::vector<trace::SequenceTokens>;

  trace::Ticks now_us = 1000;

  static trace::SequenceTokens part(std::int32_t sequence, std::int32_t position,
                                    std::uint32_t tokens, trace::Input input,
                                    std::int32_t outputs = 1) {
    return {.sequence = sequence,
            .depth = position,
            .tokens = tokens,
            .input = input,
            .outputs = outputs};
  }

  trace::PhaseId write(
      trace::PhaseBegin begin, const char* name, trace::Ticks us, bool failed = false,
      const std::function<void()>& work = [] {}) {
    begin.phase = ++last_phase;
    begin.track = thread;
    begin.time = now_us * kUs;
    begin.name = writer.intern(name);
    std::uint32_t tokens = 0;
    for (const trace::SequenceTokens& each : begin.sequences) tokens += each.tokens;
    writer.write(begin);
    work();
    writer.write(trace::PhaseEnd{last_phase, thread, (now_us += us) * kUs, 0, tokens, 1, failed});
    return last_phase;
  }

  void batch(Parts parts, trace::Purpose purpose = {}, trace::Ticks us = 1000,
             bool failed = false) {
    write({.context = context,
           .detail = trace::PhaseDetail::kKernels,
           .sequences = std::move(parts),
           .purpose = purpose},
          "evaluate", us, failed);
  }

  // An engine that only gets ready to sample is not `sure` to.
  void sample(std::int32_t sequence, std::int32_t position, bool sure = true) {
    const trace::StringId name = sure ? writer.intern("sampling") : trace::StringId{};
    write({.context = context, .sequences = {{sequence, position, 1, name}}}, "sampling", 10);
  }

  void encode(trace::Ticks us) {
    write({.detail = trace::PhaseDetail::kKernels, .purpose = trace::Purpose::kEncoder}, "evaluate",
          us);
  }

  void change(trace::SequenceChange::Kind kind, std::int32_t sequence = -1,
              std::int32_t number = 0) {
    writer.write(trace::SequenceChange{context, kind, sequence, number});
  }

  void set(const char* key, std::int64_t number) {
    writer.write(trace::Property{context, writer.intern(key), {}, number});
  }
  void set(const char* key, const std::string& text) {
    writer.write(trace::Property{context, writer.intern(key), writer.intern(text)});
  }
};

}  // namespace lmprof::testing
