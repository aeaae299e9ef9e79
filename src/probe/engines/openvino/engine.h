// Support for OpenVINO GenAI's pipelines for language models, from C++ and from Python. The hooks
// are on the calls within its library, and on those that it makes to OpenVINO's runtime.
#pragma once

#include <array>

#include "probe/engines/engine.h"

namespace lmprof::probe::openvino {

extern const HookTable kInferenceHooks;
extern const HookTable kLoadingHooks;
extern const HookTable kTextHooks;
inline constexpr std::array kHookTables = {&kInferenceHooks, &kLoadingHooks, &kTextHooks};

void leave_inference_up_to(const void* frame);
void leave_loading_up_to(const void* frame);
void forget_models();

inline constexpr Engine kEngine{.hooks = kHookTables,
                                .leave_frames_up_to =
                                    [](const void* frame) {
                                      leave_inference_up_to(frame);
                                      leave_loading_up_to(frame);
                                    },
                                .arrive = forget_models};

// Part of the name of GenAI's library. A program's own calls to the runtime are left alone.
inline constexpr std::string_view kGenAi = "libopenvino_genai";
inline constexpr std::string_view kCpuPlugin = "_cpu_plugin.so";

// A hook on a call of the CPU plugin's. Any program may load that, so it is no sign of an engine.
constexpr Hook in_cpu_plugin(Hook made) {
  made.level = abi::Level::kPhase;
  made.owner = Owner::kHost;
  made.only_calls_from = kCpuPlugin;
  return made;
}

}  // namespace lmprof::probe::openvino
