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
  // Runs in every recorded process, once it has joined the recorder's session and before any hook
  // is installed.
  void (*start)() = nullptr;
  // Gives a function that the engine's package in python/_lmprof asks for, or null.
  void* (*find_python_function)(std::string_view name) = nullptr;
  // Called when an exception or a longjmp has unwound this thread's stack frames at `frame` and
  // deeper, so that the engine can drop the state that it kept for them.
  void (*leave_frames_up_to)(const void* frame) = nullptr;
  // Set if the engine submits Vulkan work from helper threads, which are in no phase. It is the
  // name that the engine gives as VkApplicationInfo::pEngineName.
  std::string_view submits_from_helpers_as;

  // For `record --pid`, which follows only the engines that have an `arrive`. That runs each time
  // before the hooks are installed, and forgets what may have changed while they were away. A
  // thread may still be in a hook of the time before.
  void (*arrive)() = nullptr;
  void (*leave)() = nullptr;  // undoes what is not a slot
};

}  // namespace lmprof::probe
