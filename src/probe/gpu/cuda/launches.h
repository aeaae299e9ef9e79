// Follows the program's calls to the CUDA driver, through CUPTI's callbacks. It writes waits and
// builds, and remembers the phase of each launch until CUPTI reports the work under the same
// correlation id.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "probe/gpu/cuda/cupti.h"
#include "probe/gpu/device_work.h"

namespace lmprof::probe::gpu::cuda {

struct Launch {
  std::uint32_t correlation;
  std::uint64_t id;
  Origin origin;
};

class Launches {
 public:
  // Enables callbacks for the driver functions that launch, wait, build or capture a graph.
  CUptiResult follow(const Cupti& cupti, CUpti_SubscriberHandle subscriber);
  void on_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  // Empty if the launch was not seen, or a later launch has overwritten its entry.
  Launch find(std::uint32_t correlation);

  enum class Role : std::uint8_t {
    kNone,
    kKernel,
    kOtherLaunch,
    kWait,
    kBuild,
    kBeginCapture,
    kEndCapture
  };

 private:
  struct Function {
    Role role;
    NameId name;
  };

  void begin_launch(std::uint32_t correlation);
  void end_launch(const Function& function, const CUpti_CallbackData& call);

  std::vector<Function> functions_;  // by callback id
  std::atomic<int> captures_ = 0;
  std::mutex lock_;
  std::vector<Launch> recent_ = std::vector<Launch>(std::size_t{1} << 18);
};

}  // namespace lmprof::probe::gpu::cuda
