// Under `lmprof record`: runs graphs of empty ops through patched slots, in turn with bare counter
// reads. Prints a line a round: the nanoseconds of two reads; of a node on one thread; of a node
// and its barrier on one of two threads; of a node in a graph that must be recognised anew; of a
// node with the hooks taken out; and the number of spans.
#include <thread>

#include "abi/clock.h"
#include "fixtures/toy_ggml.h"
#include "hook_switch.h"

extern "C" toy::Compute ggml_backend_graph_compute_async, ggml_backend_sched_graph_compute_async;

namespace {

using lmprof::abi::ClockSource;

constexpr std::size_t kNodes = 500;
constexpr int kGraphsARound = 4;

template <class Work>
double ns_a_node(Work work) {
  work();  // the sleep between rounds leaves the core cold
  const std::uint64_t begin = lmprof::abi::monotonic_ns();
  for (int graph = 0; graph < kGraphsARound; ++graph) work();
  return static_cast<double>(lmprof::abi::monotonic_ns() - begin) / (kGraphsARound * kNodes);
}

void read_counter_twice_a_node() {
  for (std::size_t read = 0; read < 2 * kNodes; ++read) {
    const lmprof::abi::Ticks ticks = lmprof::abi::read_clock(ClockSource::kCycleCounter);
    asm volatile("" : : "r"(ticks));
  }
}

}  // namespace

int main() {
  const lmprof::bench::HookSwitch hooks;
  if (!hooks.found_hooks()) {
    std::fputs("span_cost: run it with scripts/bench, which puts it under lmprof.\n", stderr);
    return 2;
  }
  toy::Graph alone(kNodes);
  toy::Graph shared(kNodes);
  shared.threads = 2;
  shared.start_threads = false;
  constexpr int kRounds = 1000;
  for (int round = 0; round < kRounds; ++round) {
    const double reads = ns_a_node(read_counter_twice_a_node);
    const auto run_alone = [&] { ggml_backend_sched_graph_compute_async(nullptr, &alone); };
    const double node = ns_a_node(run_alone);
    const double with_wait =
        ns_a_node([&] { ggml_backend_sched_graph_compute_async(nullptr, &shared); });
    const double anew = ns_a_node([&] { ggml_backend_graph_compute_async(nullptr, &alone); });
    hooks.set(false);
    const double unhooked = ns_a_node(run_alone);
    hooks.set(true);
    std::printf("%f %f %f %f %f %zu\n", reads, node, with_wait, anew, unhooked,
                3 * (kGraphsARound + 1) * kNodes);
    // No real engine runs ops this short. The pause keeps the mean rate within a ring's reach.
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}
