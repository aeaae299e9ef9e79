// Picks the CUDA driver's functions to follow by name, and records their launches, waits and
// builds.
#include "probe/gpu/cuda/launches.h"

#include <array>
#include <string_view>

namespace lmprof::probe::gpu::cuda {
namespace {

using Role = Launches::Role;

// The driver's functions that matter, by the start of their names, since most come in several
// versions. The runtime API calls these too.
constexpr std::array<std::pair<std::string_view, Role>, 15> kRoles = {{
    {"cuLaunchKernel", Role::kKernel},
    {"cuLaunchCooperativeKernel", Role::kKernel},
    {"cuLaunchGrid", Role::kKernel},
    {"cuGraphLaunch", Role::kOtherLaunch},
    {"cuMemcpy", Role::kOtherLaunch},
    {"cuMemset", Role::kOtherLaunch},
    {"cuCtxSynchronize", Role::kWait},
    {"cuStreamSynchronize", Role::kWait},
    {"cuEventSynchronize", Role::kWait},
    {"cuModuleLoad", Role::kBuild},
    {"cuLibraryLoad", Role::kBuild},
    {"cuLinkComplete", Role::kBuild},
    {"cuGraphInstantiate", Role::kBuild},
    {"cuStreamBeginCapture", Role::kBeginCapture},
    {"cuStreamEndCapture", Role::kEndCapture},
}};

int result_of(const CUpti_CallbackData& call) {
  return *static_cast<const CUresult*>(call.functionReturnValue);
}

}  // namespace

CUptiResult Launches::follow(const Cupti& cupti, CUpti_SubscriberHandle subscriber) {
  // The library may be newer than the header.
  functions_.resize(2 * CUPTI_DRIVER_TRACE_CBID_SIZE);
  for (CUpti_CallbackId id = 1; id < functions_.size(); ++id) {
    const char* text = nullptr;
    if (cupti.callback_name(CUPTI_CB_DOMAIN_DRIVER_API, id, &text) != CUPTI_SUCCESS ||
        text == nullptr)
      continue;
    const std::string_view name = text;
    for (const auto& [start, role] : kRoles) {
      if (!name.starts_with(start)) continue;
      functions_[id] = {role, intern(name.substr(0, name.find('_')))};
      const CUptiResult result =
          cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
      if (result != CUPTI_SUCCESS) return result;
    }
  }
  return CUPTI_SUCCESS;
}

void Launches::begin_launch(std::uint32_t correlation) {
  Origin origin = current_origin();
  const std::lock_guard lock(lock_);
  Launch& launch = recent_[correlation % recent_.size()];
  // One call of the runtime API may make several of the driver's, under one correlation id.
  if (launch.id == 0 || launch.correlation != correlation)
    launch = {correlation, new_launch(), origin};
}

void Launches::end_launch(const Function& function, const CUpti_CallbackData& call) {
  if (const int error = result_of(call); error != CUDA_SUCCESS) {
    return write_missing(0, 0, reason_with_code("the driver refused them", "CUDA", error));
  }
  count_timed_operation();
  // A launch during a capture only adds to a graph. A graph or a copy may turn out to be empty.
  const bool must_run = function.role == Role::kKernel && captures_ == 0;
  const Launch launch = find(call.correlationId);
  write_launch(function.name, *call.correlationData, now(), launch.origin.phase, must_run ? 1 : 0,
               launch.id);
}

void Launches::on_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (id >= functions_.size()) return;
  const Function& function = functions_[id];
  const bool launches = function.role == Role::kKernel || function.role == Role::kOtherLaunch;
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (launches) begin_launch(call.correlationId);
    *call.correlationData = now();
    return;
  }
  const Ticks begin = *call.correlationData;
  if (launches) end_launch(function, call);
  if (function.role == Role::kWait) write_wait(function.name, begin, now());
  if (function.role == Role::kBuild) write_build(function.name, begin);
  if (function.role == Role::kBeginCapture && result_of(call) == CUDA_SUCCESS) ++captures_;
  if (function.role == Role::kEndCapture && captures_ > 0) --captures_;
}

Launch Launches::find(std::uint32_t correlation) {
  const std::lock_guard lock(lock_);
  const Launch& launch = recent_[correlation % recent_.size()];
  return launch.correlation == correlation ? launch : Launch{};
}

}  // namespace lmprof::probe::gpu::cuda
