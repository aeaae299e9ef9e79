// CUPTI serves only one client. These hooks in the probe notice when the program starts to use it
// itself, as torch.profiler does, and make the CUDA collector release it.
#include "probe/gpu/hooks.h"

namespace lmprof::probe::gpu {
namespace {

std::atomic<void (*)()> collector = nullptr;

void on_claim(Call&) {
  if (auto* step_aside = collector.exchange(nullptr)) step_aside();
}

constexpr std::array kCuptiTable = {
    hook<on_claim>("cuptiSubscribe", abi::Level::kKernel),
    hook<on_claim>("cuptiSubscribe_v2", abi::Level::kKernel),
    hook<on_claim>("cuptiActivityRegisterCallbacks", abi::Level::kKernel),
};

}  // namespace

constinit const HookTable kCuptiHooks = kCuptiTable;

void before_program_uses_cupti(void (*step_aside)()) { collector.store(step_aside); }

}  // namespace lmprof::probe::gpu
