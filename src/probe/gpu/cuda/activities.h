// Turns CUPTI's records of kernels and copies into the probe's.
#pragma once

#include <map>
#include <unordered_map>

#include "probe/gpu/cuda/launches.h"

namespace lmprof::probe::gpu::cuda {

// GRAPH_TRACE would hide the kernels inside a graph, and KERNEL would make kernels take turns.
inline constexpr std::array kActivityKinds = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET};

class Activities {
 public:
  explicit Activities(Launches& launches) : launches_(&launches) {}

  // Needs a driver that has started, and one that is not shutting down.
  void name_devices();
  // Its times must be CLOCK_MONOTONIC's.
  void write(const CUpti_Activity& record);

 private:
  void write(const auto& record, Operation operation);
  const Queue& queue_of(std::uint32_t device, std::uint32_t stream);
  NameId kernel_name(const char* mangled);

  Launches* launches_;
  std::mutex lock_;
  Id clock_ = 0;
  std::vector<NameId> device_names_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Queue> queues_;
  std::unordered_map<std::string, NameId> kernel_names_;
};

}  // namespace lmprof::probe::gpu::cuda
