// Preloaded into llama.cpp, times both ends of every barrier from inside lmprof's hooks. At exit it
// prints each thread's wait in each kind of op, as a ground truth for the waits that lmprof
// reports.
#include <dlfcn.h>

#include <array>
#include <cstdio>

#include "abi/clock.h"
#include "probe/engines/ggml/tensor.h"

namespace {

using lmprof::abi::Ticks;
using lmprof::probe::ggml::ComputeParams;
using lmprof::probe::ggml::Tensor;

Ticks now() { return lmprof::abi::read_clock(lmprof::abi::ClockSource::kCycleCounter); }

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

struct Wait {
  const char* op;
  Ticks ticks;
};
struct alignas(128) Waits : std::array<Wait, 128> {};  // by op
std::array<Waits, 8> waits_by_thread;
[[gnu::tls_model("initial-exec")]] thread_local Wait* running = nullptr;

void start(const ComputeParams* params, const Tensor* node, const char* op = nullptr) {
  running = &waits_by_thread.at(params->thread).at(node->op);
  if (running->op == nullptr)
    running->op = op != nullptr ? op : next<const char*(const Tensor*)>("ggml_op_desc")(node);
}

const struct Printer {
  Ticks begin = now();
  std::uint64_t begin_ns = lmprof::abi::monotonic_ns();

  ~Printer() {
    const double ms_per_tick = static_cast<double>(lmprof::abi::monotonic_ns() - begin_ns) / 1e6 /
                               static_cast<double>(now() - begin);
    for (std::size_t thread = 0; thread < waits_by_thread.size(); ++thread) {
      for (const auto& [op, ticks] : waits_by_thread[thread]) {
        if (op != nullptr)
          std::printf("\nwaited %zu %s %f\n", thread, op, static_cast<double>(ticks) * ms_per_tick);
      }
    }
  }
} kPrinter;

}  // namespace

extern "C" bool ggml_cpu_extra_compute_forward(const ComputeParams* params, const Tensor* node) {
  static const auto kReal =
      next<decltype(ggml_cpu_extra_compute_forward)>("ggml_cpu_extra_compute_forward");
  start(params, node);
  return kReal(params, node);
}

extern "C" void ggml_compute_forward_rms_norm_mul_fused(const ComputeParams* params,
                                                        const Tensor* norm, const Tensor* product) {
  static const auto kReal = next<decltype(ggml_compute_forward_rms_norm_mul_fused)>(
      "ggml_compute_forward_rms_norm_mul_fused");
  start(params, norm, "RMS_NORM+MUL");
  kReal(params, norm, product);
}

extern "C" void ggml_barrier(void* pool) {
  static const auto kReal = next<decltype(ggml_barrier)>("ggml_barrier");
  const Ticks begin = now();
  kReal(pool);
  if (running != nullptr) running->ticks += now() - begin;
}
