// Turns CUPTI's activity records of CUDA kernels and copies into the probe's records.
#pragma once

#include <map>
#include <unordered_map>

#include "probe/gpu/cuda/launches.h"

namespace lmprof::probe::gpu::cuda {

// The kinds of record that are asked for. GRAPH_TRACE is not, since it would hide the kernels
// inside a graph. Nor is KERNEL, which would stop kernels from running concurrently.
inline constexpr std::array kActivityKinds = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET};

class Activities {
 public:
  explicit Activities(Launches& launches) : launches_(&launches) {}

  // Call it only after the driver has started, and before it begins to shut down.
  void name_devices();
  // The record's times must be on CLOCK_MONOTONIC.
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
