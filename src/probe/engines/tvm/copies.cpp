// The hooks on TVM's tensor copies. A copy to the host waits for the device, and one such copy
// brings the probabilities to the CPU sampler.
#include "probe/engines/tvm/engine.h"
#include "probe/engines/tvm/token_loop.h"

namespace lmprof::probe::tvm {
namespace {

Stage copy_to(std::int32_t device_type) {
  constexpr std::int32_t kCudaHost = 3;
  constexpr std::int32_t kRocmHost = 11;
  if (device_type == kHostDevice) return Stage::kCopyToHost;
  return device_type == kCudaHost || device_type == kRocmHost ? Stage::kCopyToPinnedHost
                                                              : Stage::kOtherCopy;
}

void watch(probe::Call& copy, Call call) {
  TokenLoop* loop = TokenLoop::of_this_thread(false);
  if (loop == nullptr || !loop->before(call)) return;
  copy.run();
  loop->after(call, false);
}

void on_copy(probe::Call& copy, const Tensor* from, Tensor* to) {
  watch(copy,
        {.stage = copy_to(to->device_type), .frame = __builtin_frame_address(0), .copied = from});
}

void on_copy_to_bytes(probe::Call& copy, const Tensor* from) {
  watch(copy, {.stage = Stage::kCopyToHost, .frame = __builtin_frame_address(0), .copied = from});
}

constexpr std::array kCopyTable = {
    hook<on_copy>("_ZN3tvm7runtime6Tensor10CopyFromToEPK8DLTensorPS2_Pv"),
    hook<on_copy_to_bytes>("_ZN3tvm7runtime6Tensor11CopyToBytesEPK8DLTensorPvmS5_"),
};

}  // namespace

constinit const HookTable kCopyHooks = kCopyTable;

}  // namespace lmprof::probe::tvm
