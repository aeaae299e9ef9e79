// Begins and ends markers: the ranges, phases and ops that a program or an engine reports one by
// one. The marker API, ITT, NVTX, ATrace and PyTorch's callbacks all come here.
#pragma once

#include <cstdint>
#include <span>

#include "probe/markers/labels.h"

namespace lmprof::probe::markers {

enum class MarkerKind : std::uint8_t { kNotBegun, kLeftOut, kRange, kPhase, kRangeAndPhase, kOp };

// The whole state of an open marker. The caller that began it holds this, so a marker that is never
// ended costs the probe no memory.
struct [[gnu::may_alias]] Marker {
  Ticks begin;
  std::uint64_t what;  // an op's identity, or a range's domain and name
  // For an op: the time that its thread had spent in ops when it began. For a range or a phase: the
  // serial of the op that it began in (upper 32 bits), and its tokens.
  std::uint64_t extra;
  Id phase;  // the phase that it lies in, or its own id if it is one
  std::uint32_t thread;
  std::uint32_t depth;
  std::uint32_t serial;
  std::uint16_t slot;
  std::uint16_t epoch;
  MarkerKind kind;
  bool is_mirrored;
};

struct Op {
  NameId name;
  NameId op;
  NameId node;
  NameId backend;
  std::int32_t layer = -1;
  std::span<const abi::OperandInfo> inputs;
  NameId device = 0;  // 0 for the CPU. Ops with the same back end must have the same device
  bool ends_with_output = false;  // the last of `inputs` is its output
};

void begin_range(Marker& marker, const Label& label, NameId domain = 0);
void begin_phase(Marker& marker, const Label& label);
// The op belongs to `phase`. Ops are left out at --level phase.
void begin_op(Marker& marker, const Op& op, Id phase);
// Makes it a marker whose end does nothing. It counts neither as recorded nor as dropped.
inline void leave_out(Marker& marker) { marker = {.kind = MarkerKind::kLeftOut}; }

// Shows a marker that has just begun to the tool of `record --emit`, if there is one.
void mirror_marker(Marker& marker, NameId name);

// `tokens` and `failed` are for a phase.
void end(const Marker& marker, std::uint32_t tokens = 0, bool failed = false);
// Ends an op without recording it. Its time stays with the op that called it.
void end_unrecorded(const Marker& marker);
// For a marker that there is no room to keep. It counts as never ended.
void abandon(const Marker& marker);

void count(const char* name, double value, const char* unit);
void name_thread(std::int32_t tid, const char* name);

}  // namespace lmprof::probe::markers
