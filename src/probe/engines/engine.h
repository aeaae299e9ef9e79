// All that the rest of the probe knows about an engine. Each engine's folder defines one Engine in
// its engine.h, and all.h lists them.
#pragma once

#include <span>
#include <string_view>

#include "probe/hooks/hook.h"

namespace lmprof::probe {

// Every field is optional.
struct Engine {
  std::span<const HookTable* const> hooks;
  // Runs in every recorded process, once the session is there and before any hook is installed.
  void (*start)() = nullptr;
  // Gives a function that the engine's package in python/_lmprof asks for, or null.
  void* (*find_python_function)(std::string_view name) = nullptr;
  // Says that an exception or a longjmp has left this thread's frames at the address and deeper.
  void (*leave_frames_up_to)(const void* frame) = nullptr;
  // For an engine that submits Vulkan work from helper threads, which are in no phase: the name
  // that it gives as VkApplicationInfo::pEngineName.
  std::string_view submits_from_helpers_as;
};

}  // namespace lmprof::probe
