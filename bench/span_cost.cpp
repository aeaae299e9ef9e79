// The cost of one span, in turn with bare counter reads. Prints a line of nanoseconds a round.
//
//   span_cost                under `lmprof record`, graphs of empty ops through patched slots: two
//   reads;
//                            a node on one thread; a node and its barrier on one of two threads; a
//                            node in a graph that must be recognised anew; a node unhooked; the
//                            number of spans
//   span_cost tracy LIBRARY  two reads; a Tracy zone
//   span_cost uprobe         under bpftrace: two reads; a call of `probed`
#include <dlfcn.h>

#include <string_view>
#include <thread>

#include "abi/clock.h"
#include "fixtures/toy_ggml.h"
#include "probe/examiner/hook_switch.h"

extern "C" toy::Compute ggml_backend_graph_compute_async, ggml_backend_sched_graph_compute_async;
extern "C" [[gnu::noinline]] void probed() { asm volatile(""); }

namespace {

using namespace lmprof;

constexpr std::size_t kNodes = 500;
constexpr int kGraphsARound = 4;

template <class Work>
double ns_a_node(Work work) {
  work();  // the sleep between rounds leaves the core cold
  const std::uint64_t begin = abi::monotonic_ns();
  for (int graph = 0; graph < kGraphsARound; ++graph) work();
  return static_cast<double>(abi::monotonic_ns() - begin) / (kGraphsARound * kNodes);
}

// `print_rest` gives the rest of a round's line.
int print_rounds(int rounds, auto print_rest) {
  for (int round = 0; round < rounds; ++round) {
    std::printf("%f ", ns_a_node([] {
                  for (std::size_t read = 0; read < 2 * kNodes; ++read) {
                    const abi::Ticks ticks = abi::read_clock(abi::ClockSource::kCycleCounter);
                    asm volatile("" : : "r"(ticks));
                  }
                }));
    print_rest();
    // No real engine runs ops this short. The pause keeps the mean rate within a ring's reach.
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return 0;
}

int time_peer(auto span) {
  return print_rounds(200, [&] {
    std::printf("%f\n", ns_a_node([&] {
                  for (std::size_t node = 0; node < kNodes; ++node) span();
                }));
  });
}

// Through Tracy's C interface, whose zone is a place in the source and comes back as two integers.
int time_tracy(const char* path) {
  struct Place {
    const char* name;
    const char* function;
    const char* file;
    std::uint32_t line;
    std::uint32_t colour;
  };
  static constexpr Place kPlace{"span", "time_tracy", "span_cost.cpp", 1, 0};
  void* library = dlopen(path, RTLD_NOW);
  if (library == nullptr) return 2;
  const auto begin = reinterpret_cast<std::uint64_t (*)(const Place*, int)>(
      dlsym(library, "___tracy_emit_zone_begin"));
  const auto end =
      reinterpret_cast<void (*)(std::uint64_t)>(dlsym(library, "___tracy_emit_zone_end"));
  return time_peer([&] { end(begin(&kPlace, 1)); });
}

int time_lmprof() {
  const auto connect = reinterpret_cast<const probe::CollectorApi* (*)(std::uint32_t)>(
      dlsym(RTLD_DEFAULT, probe::kCollectorApiSymbol));
  if (connect == nullptr) {
    std::fputs("span_cost: run it with scripts/bench, which puts it under lmprof.\n", stderr);
    return 2;
  }
  const probe::examiner::HookSwitch hooks(*connect(abi::kSessionVersion));
  toy::Graph alone(kNodes);
  toy::Graph shared(kNodes);
  shared.threads = 2;
  shared.start_threads = false;
  return print_rounds(1000, [&] {
    const auto run_alone = [&] { ggml_backend_sched_graph_compute_async(nullptr, &alone); };
    const double node = ns_a_node(run_alone);
    const double with_wait =
        ns_a_node([&] { ggml_backend_sched_graph_compute_async(nullptr, &shared); });
    const double anew = ns_a_node([&] { ggml_backend_graph_compute_async(nullptr, &alone); });
    hooks.set(abi::Level::kOff);
    const double unhooked = ns_a_node(run_alone);
    hooks.set(abi::Level::kKernel);
    std::printf("%f %f %f %f %zu\n", node, with_wait, anew, unhooked,
                3 * (kGraphsARound + 1) * kNodes);
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 3) return time_tracy(argv[2]);
  return argc == 2 ? time_peer(probed) : time_lmprof();
}
