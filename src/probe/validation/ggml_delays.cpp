// The experiment that plants a delay inside a ggml kernel. In each token, every thread spins in the
// nodes of one kernel: once the node has begun, and again before each of its barriers. So the delay
// lies at both ends of the node's work, and lmprof must give all of it to that kernel.
//
// The other kernels spin for no time. They so pay for the hooks and the clock as a delayed one
// does.
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <set>
#include <utility>

#include "probe/runtime/bridge.h"
#include "probe/validation/ggml_graphs.h"

namespace lmprof::probe::validation {
namespace {

constexpr std::size_t kNoKernel = ~std::size_t{0};

struct Site {
  const ggml::Tensor* node;
  bool is_fused;  // the engine may run the first node of a pair either way
  std::size_t kernel;

  auto operator<=>(const Site&) const = default;
};
using Sites = std::vector<Site>;  // sorted

struct Planting {
  ggml::Library library;
  std::set<Sites> graphs;  // never freed, since the threads of any graph may be reading one
  std::vector<std::uint64_t> spun_ns = std::vector<std::uint64_t>(wanted_kernels().size());
  // Threads that spin one after another delay a kernel by more than any of them can tell.
  bool is_delay_known = true;
  std::uint64_t phase = 0;
  std::uint64_t calls = 0;
  std::size_t turn = abi::monotonic_ns() / 1000;
  const llama::EngineContext* context = nullptr;
};

std::atomic<const Sites*> running_sites = nullptr;
std::atomic<std::size_t> delayed_kernel = kNoKernel;
thread_local Planting* planting = nullptr;  // on the followed thread, while it decodes
thread_local std::size_t running_kernel = kNoKernel;
thread_local int running_threads = 1;
alignas(128) std::atomic<int> spinning_cores = 0;
std::array<std::atomic<int>, CPU_SETSIZE> spinners_on_core;

// Whether all of the node's threads were seen to spin at once. It counts cores, since a thread that
// was preempted in its spin by another would pass for spinning.
bool spin_until(std::uint64_t end_ns) {
  std::atomic<int>& on_this_core =
      spinners_on_core[static_cast<std::size_t>(sched_getcpu()) % spinners_on_core.size()];
  if (on_this_core++ == 0) ++spinning_cores;
  bool were_together = spinning_cores >= running_threads;
  while (abi::monotonic_ns() < end_ns) were_together |= spinning_cores >= running_threads;
  if (--on_this_core == 0) --spinning_cores;
  return were_together;
}

void spin_in_kernel() {
  const std::size_t kernel = running_kernel;
  if (kernel == kNoKernel) return;
  const std::uint64_t begin_ns = abi::monotonic_ns();
  const bool is_known =
      kernel != delayed_kernel || spin_until(begin_ns + wanted_kernels()[kernel].amount);
  const std::uint64_t spun_ns = abi::monotonic_ns() - begin_ns;
  if (planting == nullptr) return;
  planting->spun_ns[kernel] += spun_ns;
  planting->is_delay_known &= is_known;
}

std::size_t kernel_at(const ggml::Tensor* node, bool is_fused) {
  const Sites* sites = running_sites;
  if (sites == nullptr) return kNoKernel;
  const auto site = std::lower_bound(sites->begin(), sites->end(), Site{node, is_fused, 0});
  const bool is_there = site != sites->end() && site->node == node && site->is_fused == is_fused;
  return is_there ? site->kernel : kNoKernel;
}

template <bool kIsFused>
void on_node(Call& call, const ggml::ComputeParams* params, const ggml::Tensor* node) {
  running_kernel = kernel_at(node, kIsFused);
  if (running_kernel != kNoKernel) running_threads = params->threads;
  call.run();
  spin_in_kernel();
}

void on_barrier(Call&) { spin_in_kernel(); }

Sites find_sites(ggml::Library& library, ggml::Nodes nodes) {
  Sites sites;
  for (std::size_t kernel = 0; kernel < wanted_kernels().size(); ++kernel) {
    const WantedKernel& wanted = wanted_kernels()[kernel];
    for (std::size_t place = 0; place < nodes.size(); ++place) {
      if (is_node_of(library, *nodes[place], wanted.op, wanted.name))
        sites.push_back({nodes[place], false, kernel});
      if (place > 0 && is_pair_of(library, *nodes[place - 1], *nodes[place], wanted))
        sites.push_back({nodes[place - 1], true, kernel});
    }
  }
  std::sort(sites.begin(), sites.end());
  return sites;
}

void plant_in_split(Call& call, ggml::Backend* backend, ggml::Graph* graph) {
  if (planting == nullptr || !select_cpu_split(planting->library, call, backend)) return;
  ggml::Library& library = planting->library;
  if (!library.layout_is_known()) {
    for (std::size_t kernel = 0; kernel < wanted_kernels().size(); ++kernel)
      refuse(kernel, kUnknownGraphs);
    return;
  }
  planting->phase = latest_phase();
  running_sites = &*planting->graphs.insert(find_sites(library, library.nodes(graph))).first;
  call.run();
  running_sites = nullptr;
  running_kernel = kNoKernel;
}

void plant_in_token(Call& call, llama::EngineContext* context, bool is_single) {
  static Planting& state = *new Planting;
  ++state.calls;
  if (!is_single || std::exchange(state.context, context) != context) return;
  // One turn in each round is no kernel's, so that even a single kernel has tokens without delay.
  const std::size_t kernel = state.turn++ % (wanted_kernels().size() + 1);
  delayed_kernel = kernel;
  std::ranges::fill(state.spun_ns, 0);
  state.phase = 0;
  state.is_delay_known = true;
  planting = &state;
  const TimedDecode timed = time_decode(call, context);
  planting = nullptr;
  if (timed.status != 0 || state.phase == 0) return;
  if (!state.is_delay_known) {
    state.spun_ns[kernel] = 0;
    write_result(abi::experiments::kRefused, {kernel},
                 "its threads did not run side by side, which takes a free core for each");
  }
  std::vector<std::uint64_t> numbers = {kernel, state.calls, state.phase};
  numbers.insert(numbers.end(), state.spun_ns.begin(), state.spun_ns.end());
  write_result(abi::experiments::kCpuDelays, numbers);
}

// Without it, the delays are only at the starts of nodes.
constexpr Hook barrier_hook() {
  Hook made = outer_hook<on_barrier>("ggml_barrier");
  made.is_optional = true;
  return made;
}

using Evaluations = EvaluationHooks<plant_in_token>;
constexpr std::array kGgmlDelayTable = {
    Evaluations::kDecode,
    Evaluations::kAddToken,
    Evaluations::kProcess,
    outer_hook<plant_in_split>("ggml_backend_graph_compute_async"),
    outer_hook<&on_node<false>>("ggml_cpu_extra_compute_forward"),
    outer_hook<&on_node<true>>("ggml_compute_forward_rms_norm_mul_fused"),
    barrier_hook()};

}  // namespace

constinit const HookTable kGgmlDelayHooks = kGgmlDelayTable;

}  // namespace lmprof::probe::validation
