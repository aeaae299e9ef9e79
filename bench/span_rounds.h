// Times spans in rounds, each beside bare counter reads.
#pragma once

#include <dlfcn.h>

#include <cstdio>
#include <thread>

#include "abi/clock.h"

namespace lmprof::bench {

inline constexpr std::size_t kNodes = 500;
inline constexpr int kGraphsARound = 4;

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

// Through Tracy's C interface, whose zone is a place in the source and comes back as two integers.
class Tracy {
 public:
  explicit Tracy(const char* path) : library_(dlopen(path, RTLD_NOW)) {}

  bool is_loaded() const { return library_ != nullptr; }
  void zone() const { end_(begin_(&kPlace, 1)); }

 private:
  struct Place {
    const char* name;
    const char* function;
    const char* file;
    std::uint32_t line;
    std::uint32_t colour;
  };
  static constexpr Place kPlace{"span", "zone", "span_rounds.h", 1, 0};

  void* library_;
  std::uint64_t (*begin_)(const Place*, int) =
      reinterpret_cast<decltype(begin_)>(dlsym(library_, "___tracy_emit_zone_begin"));
  void (*end_)(std::uint64_t) = reinterpret_cast<decltype(end_)>(dlsym(library_,
                                                                       "___tracy_emit_zone_end"));
};

}  // namespace lmprof::bench
