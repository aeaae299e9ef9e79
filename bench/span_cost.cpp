// The cost of one span, in turn with bare counter reads. Prints a line of nanoseconds a round.
//
//   span_cost                under `lmprof record`, graphs of empty ops through patched slots:
//                            two reads; a node on one thread; a node and its barrier on one of two
//                            threads; a node in a graph that must be recognised anew; a node
//                            unhooked; the number of spans
//   span_cost tracy LIBRARY  two reads; a Tracy zone
//   span_cost uprobe         under bpftrace: two reads; a call of `probed`
#include <dlfcn.h>

#include <string_view>

#include "fixtures/toy_ggml.h"
#include "probe/validation/hook_switch.h"
#include "span_rounds.h"

extern "C" toy::Compute ggml_backend_graph_compute_async, ggml_backend_sched_graph_compute_async;
extern "C" [[gnu::noinline]] void probed() { asm volatile(""); }

namespace {

using namespace lmprof;
using namespace lmprof::bench;

int time_peer(auto span) {
  return print_rounds(200, [&] {
    std::printf("%f\n", ns_a_node([&] {
                  for (std::size_t node = 0; node < kNodes; ++node) span();
                }));
  });
}

int time_tracy(const char* path) {
  const Tracy tracy(path);
  return tracy.is_loaded() ? time_peer([&] { tracy.zone(); }) : 2;
}

int time_lmprof() {
  const auto connect = reinterpret_cast<const probe::CollectorApi* (*)(std::uint32_t)>(
      dlsym(RTLD_DEFAULT, probe::kCollectorApiSymbol));
  if (connect == nullptr) {
    std::fputs("span_cost: run it with scripts/bench, which puts it under lmprof.\n", stderr);
    return 2;
  }
  const probe::validation::HookSwitch hooks(*connect(abi::kSessionVersion));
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
