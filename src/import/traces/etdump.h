// The events of ExecuTorch's ETDump, and the clock that they were timed by.
#pragma once

#include <span>
#include <vector>

#include "import/traces/input_file.h"

namespace lmprof::import {

// Times are ticks of a clock that the platform chooses, and that the file doesn't name.
struct DumpedEvent {
  std::string_view name;
  bool is_delegates = false;  // a delegate reported it, perhaps on a clock of its own
  std::int32_t instruction = -1;
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t ticks() const { return end - begin; }
};

// An event is written when it ends, so those inside an instruction come just before it.
using DumpedRun = std::vector<DumpedEvent>;

// An instruction, or a call of a method, with the events since the one before.
struct DumpedCall {
  DumpedEvent event;
  std::span<const DumpedEvent> inside;
  bool has_xnnpack_ops = false;  // `inside` has only those
};

inline constexpr double kNanosecondsHz = 1e9;

std::string whole_etdump(InputFile& input);
// The names point into `bytes`. No run is empty.
std::vector<DumpedRun> runs_in_etdump(std::string_view bytes);

// Makes a microcontroller's 32-bit counter go on counting where it started again from zero.
void undo_overflows(std::vector<DumpedRun>& runs);
// Throws if the clock stood still.
void check_clock_ran(std::span<const DumpedCall> calls);
// Whether the times themselves show that a tick is a nanosecond.
bool shows_nanoseconds(std::span<const DumpedCall> calls);

}  // namespace lmprof::import
