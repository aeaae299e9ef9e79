// marker_cost TRACY_LIBRARY, under `lmprof record`. Prints a line of nanoseconds a round: two
// counter reads; an empty loop; a range while nothing records; a range; a kernel; a Tracy zone.
// Then comes the number of ranges, which is that of the kernels too.
#include <lmprof/lmprof.hpp>

#include <utility>

#include "span_rounds.h"

namespace {

using namespace lmprof::bench;

// Stands for work that the compiler knows nothing about, so that it must test again at each marker.
void work() { asm volatile("" : : : "memory"); }

double ns_each(auto span) {
  return ns_a_node([&] {
    for (std::size_t node = 0; node < kNodes; ++node) span();
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || lmprof_is_recording() == 0) {
    std::fputs("marker_cost: run it with scripts/bench, which puts it under lmprof.\n", stderr);
    return 2;
  }
  const Tracy tracy(argv[1]);
  if (!tracy.is_loaded()) return 2;
  const auto range = [] {
    const lmprof::Range marker("range");
    work();
  };
  const auto kernel = [] {
    const lmprof::Kernel marker("ffn_up", "MUL_MAT", 3);
    work();
  };
  return print_rounds(400, [&] {
    const lmprof_api* table = std::exchange(lmprof_api_table, nullptr);
    std::printf("%f ", ns_each([] { work(); }));
    std::printf("%f ", ns_each(range));
    lmprof_api_table = table;
    std::printf("%f ", ns_each(range));
    std::printf("%f ", ns_each(kernel));
    std::printf("%f %zu\n", ns_each([&] { tracy.zone(); }), (kGraphsARound + 1) * kNodes);
  });
}
