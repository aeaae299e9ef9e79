// Gives each kernel its work, and on the CPU a least time: the longer of its arithmetic at the peak
// rate and its reads at the peak bandwidth.
#include "analysis/totals/roofline.h"

#include <tuple>

#include "engines/ops.h"

namespace lmprof::analysis {
namespace {

// A kernel's sum, and what one run of it has to do.
struct CountedKernel {
  const trace::Kernel* kernel;
  KernelTotals::Sum* sum;
  engines::OpCost one;
};

double arithmetic_ms(const CountedKernel& counted, const Roof& roof) {
  double gops = roof.float_gflops;
  // Some cores do twice as many operations in half precision, and a limit must hold for those too.
  if (counted.one.arithmetic == engines::Arithmetic::kHalf) gops *= 2;
  if (counted.one.arithmetic == engines::Arithmetic::kBytes) gops = std::max(gops, roof.int8_gops);
  return counted.sum->roofline.flops / gops / 1e6;
}

double least_ms(const CountedKernel& counted, const Roof& roof) {
  return std::max(arithmetic_ms(counted, roof),
                  counted.sum->roofline.streamed_bytes / roof.gb_per_second / 1e6);
}

// The bytes of weights that every token reads. A weight has a kernel for each size of batch, and
// counts once.
double model_bytes(const std::vector<CountedKernel>& kernels) {
  std::set<std::tuple<trace::StringId, trace::StringId, trace::StringId, std::int32_t, double>>
      seen;
  double bytes = 0;
  for (const CountedKernel& counted : kernels) {
    const trace::Kernel& kernel = *counted.kernel;
    const double own = counted.one.weight_bytes;
    if (own > 0 && seen.emplace(kernel.name, kernel.node, kernel.weight, kernel.layer, own).second)
      bytes += own;
  }
  return bytes;
}

// Sets the limits of all kernels of one bucket, or of none if their roofs are too uncertain.
void add_limits(const std::vector<CountedKernel>& kernels, const Limits& limits,
                std::int64_t threads_set, const trace::Definitions& defined) {
  const double bytes = model_bytes(kernels);
  std::map<std::int64_t, RoofRange> by_threads;
  const auto roofs_of_kernel = [&](const CountedKernel& counted) {
    // BLAS has threads of its own, which are not seen.
    const std::int64_t lanes = std::ssize(counted.sum->threads);
    const std::int64_t threads = defined[counted.kernel->backend] == "BLAS" ? 0
                                 : lanes > 0                                ? lanes
                                                                            : threads_set;
    const auto [found, is_new] = by_threads.try_emplace(threads);
    if (is_new) found->second = roofs_for(limits, threads, bytes);
    return found->second;
  };
  double shortest_ms = 0;
  double longest_ms = 0;
  for (const CountedKernel& counted : kernels) {
    const RoofRange roofs = roofs_of_kernel(counted);
    shortest_ms += least_ms(counted, roofs.highest);
    longest_ms += least_ms(counted, roofs.lowest);
  }
  if (longest_ms > shortest_ms * 4 / 3) return;
  for (const CountedKernel& counted : kernels) {
    const auto [lowest, highest] = roofs_of_kernel(counted);
    Roofline& roofline = counted.sum->roofline;
    const double ms = least_ms(counted, highest);
    roofline.limit_ms = ms;
    roofline.memory_limit_ms = ms > arithmetic_ms(counted, highest) ? ms : 0;
    roofline.roof = std::isinf(highest.gb_per_second) ? lowest : highest;
  }
}

// A GPU may take several kernels for one op. The op's work is counted once, with the longest.
void add_work_of_gpus(KernelTotals::Sums& sums, const trace::Definitions& defined) {
  struct OnGpu {
    const trace::Kernel* kernel = nullptr;
    KernelTotals::Sum* longest = nullptr;
    double ms = 0;
  };
  std::map<std::tuple<Bucket, trace::StringId, trace::StringId, std::int32_t, std::string>, OnGpu>
      ops;
  for (auto& [key, sum] : sums) {
    const trace::Kernel& kernel = defined[key.second];
    // An op that only queues work has no node, and its time is not the GPU's.
    if (defined[kernel.device] == kHost || kernel.node == trace::StringId{} || sum.is_queueing)
      continue;
    OnGpu& op =
        ops[{key.first, kernel.node, kernel.op, kernel.layer, defined.describe_shapes(kernel)}];
    op.ms += sum.total_ms;
    if (op.longest == nullptr || sum.total_ms > op.longest->total_ms) op = {&kernel, &sum, op.ms};
  }
  for (const auto& [key, op] : ops) {
    const auto runs = static_cast<double>(op.longest->count);
    if (const auto one = engines::cost_of(*op.kernel, std::nan(""), defined))
      op.longest->roofline = {one->flops * runs, one->bytes * runs, one->streamed_bytes * runs,
                              op.ms};
  }
}

}  // namespace

void add_rooflines(KernelTotals::Sums& sums, const std::optional<Limits>& limits,
                   const AttendedPositions& attended,
                   const std::function<std::int64_t(const Bucket&)>& threads_of,
                   const trace::Definitions& defined) {
  add_work_of_gpus(sums, defined);
  std::map<Bucket, std::vector<CountedKernel>> buckets;
  for (auto& [key, sum] : sums) {
    const trace::Kernel& kernel = defined[key.second];
    if (defined[kernel.device] != kHost) continue;
    const auto runs = static_cast<double>(sum.count);
    const std::optional<engines::CacheUse> cache = engines::cache_use_of(kernel, defined);
    const double positions =
        cache && cache->skips_masked
            ? attended.of(kernel.layer, cache->length, key.first, sum.depth_sum / runs)
            : 0;
    const std::optional<engines::OpCost> one = engines::cost_of(kernel, positions, defined);
    if (!one) continue;
    sum.roofline = {one->flops * runs, one->bytes * runs, one->streamed_bytes * runs, sum.total_ms};
    buckets[key.first].push_back({&kernel, &sum, *one});
  }
  if (!limits) return;
  for (const auto& [bucket, kernels] : buckets)
    add_limits(kernels, *limits, threads_of(bucket), defined);
}

void add_phase_rooflines(Totals& totals) {
  // Starting a kernel and passing its barrier take about this long. Where the work takes less,
  // those bound the speed, and they were not measured.
  constexpr double kMsToStartKernel = 0.001;
  for (PhaseTotal& phase : totals.phases) {
    double all_ms = 0;
    double starting_ms = 0;
    bool is_on_host = true;
    for (const KernelTotal& kernel : totals.kernels) {
      if (kernel.phase != phase.name) continue;
      if (kernel.device == kHost) phase.roofline.add(kernel.roofline);
      if (traits_of(kernel).only_passes_on) continue;
      all_ms += kernel.total_ms;
      starting_ms += kMsToStartKernel * static_cast<double>(kernel.count);
      is_on_host = is_on_host && kernel.device == kHost;
    }
    const bool is_covered = is_on_host && !phase.estimated &&
                            phase.roofline.counted_ms >= 0.9 * all_ms &&
                            phase.split.unobserved_ms <= phase.total_ms / 100;
    // A limit that the engine beat is not reported: the engine may have units, such as AMX, that
    // were not measured.
    const double limit_ms = phase.roofline.limit_ms.value_or(0);
    if (is_covered && phase.tokens > 0 && limit_ms > starting_ms && limit_ms <= phase.total_ms)
      phase.best_tokens_per_second = static_cast<double>(phase.tokens) * 1000 / limit_ms;
  }
}

}  // namespace lmprof::analysis
