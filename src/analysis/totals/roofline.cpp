// Gives each kernel its work, and a least time. On the CPU that is the longer of its arithmetic at
// the peak rate and its reads at the peak bandwidth. On a GPU it is the reads alone, since no loop
// of ours would reach what its matrix units can do.
#include "analysis/totals/roofline.h"

#include <cmath>
#include <tuple>
#include <unordered_map>

#include "engines/ops.h"

namespace lmprof::analysis {
namespace {

// Starting a kernel and passing its barrier take about this long. Where the work takes less,
// those bound the speed, and they were not measured.
constexpr double kMsToStartKernel = 0.001;

// A kernel's sum, and what one run of it has to do.
struct CountedKernel {
  const trace::Kernel* kernel;
  KernelTotals::Sum* sum;
  engines::OpCost one;
  bool is_on_gpu;
  double weights = 1;  // how many different ones it reads; 0 if unknown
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
// counts once. On a GPU those kernels have different names, but the same node.
double model_bytes(const std::vector<CountedKernel>& kernels) {
  std::set<std::tuple<trace::StringId, trace::StringId, trace::StringId, std::int32_t, double>>
      seen;
  double bytes = 0;
  for (const CountedKernel& counted : kernels) {
    const trace::Kernel& kernel = *counted.kernel;
    const double own = counted.one.weight_bytes;
    const trace::StringId name = counted.is_on_gpu ? trace::StringId{} : kernel.name;
    if (own > 0 && seen.emplace(name, kernel.node, kernel.weight, kernel.layer, own).second)
      bytes += own * counted.weights;
  }
  return bytes;
}

// Sets the limits of all kernels of one bucket, or of none if their roofs are too uncertain.
void add_limits(const std::vector<CountedKernel>& kernels, const Limits& limits,
                std::int64_t threads_set, const trace::Definitions& defined) {
  const double bytes = model_bytes(kernels);
  if (bytes == 0 && std::ranges::count(kernels, 0.0, &CountedKernel::weights) > 0) return;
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

// A fused kernel has its ops joined by "+", the first one's inputs and the last one's output. What
// follows a multiplication, such as adding a bias, is next to no work.
std::optional<engines::OpCost> fused_cost(trace::Kernel kernel, const trace::Definitions& defined) {
  const std::string& ops = defined[kernel.op];
  const std::string first = ops.substr(0, ops.find('+'));
  if (first == ops || !engines::traits_of(first).multiplies ||
      ops.find(first, 1) != std::string::npos)
    return std::nullopt;
  trace::Definitions own;
  const auto move_to_own = [&](trace::StringId& id) {
    if (id != trace::StringId{}) id = own.add<trace::StringId>(defined[id]);
  };
  kernel.op = own.add<trace::StringId>(first);
  for (trace::StringId* id : {&kernel.name, &kernel.device, &kernel.backend, &kernel.step,
                              &kernel.node, &kernel.weight, &kernel.output.type})
    move_to_own(*id);
  for (trace::Tensor& input : kernel.inputs) move_to_own(input.type);
  std::optional<engines::OpCost> cost = engines::cost_of(kernel, 0, own);
  if (cost) cost->weight_type = {};
  return cost;
}

// Sets the sum's work, which took `ms`. No value if that is unknown.
std::optional<CountedKernel> count_work(const trace::Kernel& kernel, KernelTotals::Sum& sum,
                                        double ms, const Bucket& bucket,
                                        const AttendedPositions& attended,
                                        const trace::Definitions& defined) {
  const auto runs = static_cast<double>(sum.count);
  const std::optional<engines::CacheUse> cache = engines::cache_use_of(kernel, defined);
  const double positions = cache && cache->skips_masked ? attended.of(kernel.layer, cache->length,
                                                                      bucket, sum.depth_sum / runs)
                                                        : 0;
  std::optional<engines::OpCost> one = engines::cost_of(kernel, positions, defined);
  const bool is_on_gpu = defined[kernel.device] != kHost;
  if (!one && is_on_gpu) one = fused_cost(kernel, defined);
  if (!one) return std::nullopt;
  sum.roofline = {one->flops * runs, one->bytes * runs, one->streamed_bytes * runs, ms};
  return CountedKernel{&kernel, &sum, *one, is_on_gpu};
}

// The ops of one bucket on one GPU.
struct GpuWork {
  std::vector<CountedKernel> ops;
  double kernel_runs = 0;  // also of the kernels whose work is unknown
};

void add_gpu_limits(const GpuWork& work, const std::optional<Roof>& roof) {
  // The weaker GPUs do about this much arithmetic in the time that reading a byte takes. It covers
  // four tokens at once with 4-bit weights.
  constexpr double kMostFlopsAByte = 16;
  const auto group_of = [](const CountedKernel& op) {
    return std::pair(op.kernel->op, op.one.weight_type);
  };
  double reading_ms = 0;
  double attention_ms = 0;  // of that
  std::map<std::pair<trace::StringId, trace::StringId>, double> spare_ms;
  for (const CountedKernel& op : work.ops) {
    Roofline& roofline = op.sum->roofline;
    if (roofline.streamed_bytes == 0) continue;
    roofline.gpu_reading_ms = roof ? roofline.streamed_bytes / roof->gb_per_second / 1e6 : NAN;
    reading_ms += roofline.gpu_reading_ms;
    if (op.one.weight_bytes == 0) attention_ms += roofline.gpu_reading_ms;
    spare_ms[group_of(op)] += roofline.counted_ms - roofline.gpu_reading_ms;
  }
  double all_spare_ms = 0;
  for (const auto& [group, ms] : spare_ms) all_spare_ms += ms;
  const bool holds = all_spare_ms >= 0 && reading_ms > kMsToStartKernel * work.kernel_runs;
  // On a short one, attention has too little work to fill a GPU, and is rightly far from its peak.
  const bool has_long_context = attention_ms >= reading_ms / 20;
  for (const CountedKernel& op : work.ops) {
    Roofline& roofline = op.sum->roofline;
    if (roofline.streamed_bytes == 0) continue;
    if (!holds || op.one.flops > kMostFlopsAByte * op.one.streamed_bytes) {
      roofline.gpu_reading_ms = NAN;
      continue;
    }
    // An op that runs beside another may be left with less time than it took, and so beat the
    // limit.
    if (spare_ms.at(group_of(op)) < 0 || (op.one.weight_bytes == 0 && !has_long_context)) continue;
    roofline.limit_ms = roofline.memory_limit_ms = roofline.gpu_reading_ms;
    roofline.roof = *roof;
  }
}

// A GPU may take several kernels for one op. The op's work is counted once, with the longest.
void add_rooflines_of_gpus(KernelTotals::Sums& sums, const std::vector<Gpu>& gpus,
                           const AttendedPositions& attended, const trace::Definitions& defined) {
  struct OnGpu {
    const trace::Kernel* kernel = nullptr;
    KernelTotals::Sum* longest = nullptr;
    double ms = 0;
  };
  using Place = std::pair<Bucket, trace::StringId>;  // the second is the GPU
  std::map<std::tuple<Place, trace::StringId, trace::StringId, std::int32_t, std::string>, OnGpu>
      ops;
  std::map<Place, GpuWork> places;
  for (auto& [key, sum] : sums) {
    const trace::Kernel& kernel = defined[key.second];
    if (defined[kernel.device] == kHost || sum.is_queueing) continue;
    const Place place{key.first, kernel.device};
    places[place].kernel_runs += static_cast<double>(sum.count);
    // An op that only queues work has no node, and its time is not the GPU's.
    if (kernel.node == trace::StringId{}) continue;
    OnGpu& op = ops[{place, kernel.node, kernel.op, kernel.layer, defined.describe_shapes(kernel)}];
    op.ms += sum.total_ms;
    if (op.longest == nullptr || sum.total_ms > op.longest->total_ms) op = {&kernel, &sum, op.ms};
  }
  for (const auto& [key, op] : ops) {
    const Place& place = std::get<Place>(key);
    if (const auto one = count_work(*op.kernel, *op.longest, op.ms, place.first, attended, defined))
      places[place].ops.push_back(*one);
  }
  for (const auto& [place, work] : places) {
    const auto gpu = std::ranges::find(gpus, defined[place.second], &Gpu::name);
    add_gpu_limits(work, gpu != gpus.end() ? roof_for(*gpu, model_bytes(work.ops)) : std::nullopt);
  }
}

}  // namespace

void add_rooflines(KernelTotals::Sums& sums, const std::optional<Limits>& limits,
                   const std::vector<Gpu>& gpus, const AttendedPositions& attended,
                   const std::map<trace::StringId, double>& runs_in_a_step,
                   const std::function<std::int64_t(const Bucket&)>& threads_of,
                   const trace::Definitions& defined) {
  add_rooflines_of_gpus(sums, gpus, attended, defined);
  std::map<Bucket, std::vector<CountedKernel>> buckets;
  for (auto& [key, sum] : sums) {
    const trace::Kernel& kernel = defined[key.second];
    if (defined[kernel.device] != kHost) continue;
    std::optional<CountedKernel> counted =
        count_work(kernel, sum, sum.total_ms, key.first, attended, defined);
    if (!counted || counted->one.bytes == 0) continue;
    if (kernel.op == trace::StringId{}) {
      const auto found = runs_in_a_step.find(kernel.name);
      counted->weights = found != runs_in_a_step.end() ? found->second : 0;
    }
    buckets[key.first].push_back(*counted);
  }
  if (!limits) return;
  for (const auto& [bucket, kernels] : buckets)
    add_limits(kernels, *limits, threads_of(bucket), defined);
}

void add_phase_rooflines(Totals& totals) {
  std::unordered_map<std::string_view, std::vector<const KernelTotal*>> of_phase;
  for (const KernelTotal& kernel : totals.kernels) {
    if (kernel.phase) of_phase[*kernel.phase].push_back(&kernel);
  }
  for (PhaseTotal& phase : totals.phases) {
    const Roofline& cpu = phase.roofline;
    Roofline& gpu = phase.gpu_roofline;
    double all_ms = 0;
    double starting_ms = 0;
    double small_fused_ms = 0;  // on a GPU: their work is unknown, but they read no weights
    std::set<std::string> gpus;
    for (const KernelTotal* each : of_phase[phase.name]) {
      const KernelTotal& kernel = *each;
      (kernel.device == kHost ? phase.roofline : gpu).add(kernel.roofline);
      const engines::OpTraits traits = traits_of(kernel);
      if (traits.only_passes_on || kernel.is_queueing) continue;
      all_ms += kernel.total_ms;
      starting_ms += kMsToStartKernel * static_cast<double>(kernel.count);
      if (kernel.device == kHost) continue;
      gpus.insert(kernel.device);
      if (kernel.op && kernel.op->find('+') != std::string::npos && !traits.multiplies &&
          !traits.attends && !kernel.roofline.is_known())
        small_fused_ms += kernel.total_ms;
    }
    // The limits of several GPUs add up only if they take turns.
    const bool takes_turns = gpus.size() < 2 || phase.split.overlap_ms <= phase.total_ms / 20;
    gpu.limit_ms =
        gpu.gpu_reading_ms > 0 && takes_turns ? std::optional(gpu.gpu_reading_ms) : std::nullopt;
    gpu.memory_limit_ms = gpu.limit_ms.value_or(0);
    const bool has_limits =
        (gpus.empty() || gpu.limit_ms) && (cpu.limit_ms || cpu.streamed_bytes == 0);
    const bool is_covered = has_limits && !phase.estimated &&
                            cpu.counted_ms + gpu.counted_ms + small_fused_ms >= 0.9 * all_ms &&
                            phase.split.unobserved_ms <= phase.total_ms / 100;
    // A limit that the engine beat is not reported: the engine may have units, such as AMX, that
    // were not measured.
    const double limit_ms = cpu.limit_ms.value_or(0) + gpu.limit_ms.value_or(0);
    if (is_covered && phase.tokens > 0 && limit_ms > starting_ms && limit_ms <= phase.total_ms)
      phase.best_tokens_per_second = static_cast<double>(phase.tokens) * 1000 / limit_ms;
  }
}

}  // namespace lmprof::analysis
