// All that the probe offers to collectors, which are libraries of their own and write to its rings.
// They come from the same build, so this may change freely, together with abi::kSessionVersion.
#pragma once

#include <string_view>

#include "probe/runtime/origin.h"

namespace lmprof::probe {

struct Hooked;
struct StaticProgram;

struct CollectorApi {
  abi::SessionHeader* session;
  const std::atomic<bool>* untouched;
  abi::RingWriter* (*thread_ring)();
  NameId (*intern)(std::string_view);
  Origin (*current_origin)();
  Id (*latest_phase)();
  void (*count_timed_operation)();
  // Asks for a call when the program is about to use CUPTI itself.
  void (*before_program_uses_cupti)(void (*step_aside)());
  Hooked (*resolve_thunk)(void* thunk);
  // Whether the engine that gives Vulkan this name submits on threads that are in no phase.
  bool (*submits_from_helpers)(std::string_view engine);
  // For an engine that is linked into the program.
  void (*switch_entries)(abi::Level);
  const StaticProgram* static_program;
};

// The probe exports a function of this name. It takes abi::kSessionVersion, and returns the
// CollectorApi, or null if the version differs or nothing is being recorded.
inline constexpr char kCollectorApiSymbol[] = "lmprof_collector_api";

}  // namespace lmprof::probe
