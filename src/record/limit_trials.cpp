#include "record/limit_trials.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>

#include "abi/clock.h"
#include "record/limit_loops.h"
#include "sensors/files.h"
#include "sensors/sensor.h"

namespace lmprof::record {
namespace {

constexpr std::size_t kPiece = 1 << 20;
constexpr std::uint64_t kTrialNs = 25'000'000;
// The cache is tried with one of these, since a virtual machine states all of one that it shares.
constexpr std::size_t kCacheParts = 8;

// Of the last level, over all its instances. A phone seldom says, and has a few mebibytes.
std::size_t stated_cache_bytes(const std::vector<int>& cpus) {
  std::map<std::string, double> kibibytes;
  for (const int cpu : cpus) {
    const auto levels =
        sensors::entries("/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cache", "index");
    if (!levels.empty())
      kibibytes[sensors::text_or_empty(levels.back() / "shared_cpu_list")] =
          sensors::number_in(levels.back() / "size").value_or(0);
  }
  double sum = 0;
  for (const auto& [sharers, size] : kibibytes) sum += size;
  return sum > 0 ? static_cast<std::size_t>(sum) * 1024 : 8 * kPiece;
}

// Runs work(thread) on each CPU at once, and adds up what they give.
double on_every_cpu(const std::vector<int>& cpus, auto work) {
  std::vector<std::future<double>> threads;
  threads.reserve(cpus.size());
  for (std::size_t thread = 0; thread < cpus.size(); ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      cpu_set_t one{};
      CPU_SET(cpus[thread], &one);
      sched_setaffinity(0, sizeof(one), &one);
      return work(thread);
    }));
  }
  double sum = 0;
  for (std::future<double>& thread : threads) sum += thread.get();
  return sum;
}

// In millions a second: the best of the trials in which no thread lost its core, or 0.
std::int64_t best_rate(const std::vector<int>& cpus, int trials, auto step) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const std::uint64_t begin = abi::monotonic_ns() + 2'000'000;
    std::atomic<bool> was_disturbed = false;
    const double rate = on_every_cpu(cpus, [&](std::size_t thread) {
      while (abi::monotonic_ns() < begin) {
      }
      const std::uint64_t cpu_begin = sensors::thread_cpu_ns();
      double done = 0;
      std::uint64_t ns = 0;
      for (; ns < kTrialNs; ns = abi::monotonic_ns() - begin) done += step(thread);
      if (sensors::thread_cpu_ns() - cpu_begin < ns - ns / 20) was_disturbed = true;
      return done * 1000 / static_cast<double>(ns);
    });
    if (!was_disturbed) best = std::max(best, rate);
  }
  return static_cast<std::int64_t>(best);
}

// In a container too, whose own cgroup is the root that it sees.
double free_bytes() {
  double bytes =
      1024 *
      sensors::field_of(sensors::text_or_empty("/proc/meminfo"), "MemAvailable:").value_or(0);
  for (const char* limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    bytes = std::min(bytes, sensors::number_in(limit).value_or(bytes));
  return bytes;
}

struct MemoryLimits {
  std::int64_t mb_per_second = 0;
  std::size_t cache_bytes = 0;
};

MemoryLimits measure_memory(const std::vector<int>& cpus) {
  const std::size_t stated = stated_cache_bytes(cpus);
  const std::size_t share =
      (std::max(8 * stated, 128 * kPiece) / kPiece / cpus.size() + 1) * kPiece;
  const std::size_t bytes = share * cpus.size();
  if (static_cast<double>(bytes) > free_bytes() / 3) return {};
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return {};
  madvise(mapping, bytes, MADV_HUGEPAGE);
  auto* memory = static_cast<std::byte*>(mapping);
  on_every_cpu(cpus, [&](std::size_t thread) {
    std::memset(memory + thread * share, 1, share);
    return 0.0;
  });
  const auto rate_over = [&](std::size_t size, int trials) -> std::int64_t {
    const std::size_t pieces = size / cpus.size() / kPiece;
    if (pieces == 0) return 0;
    std::vector<std::size_t> next(cpus.size());
    return best_rate(cpus, trials, [&](std::size_t thread) {
      read_memory({memory + thread * share + next[thread]++ % pieces * kPiece, kPiece});
      return static_cast<double>(kPiece);
    });
  };
  MemoryLimits limits{rate_over(bytes, 8)};
  limits.cache_bytes =
      bytes_saved_by_cache(stated, rate_over(stated / kCacheParts, 4), limits.mb_per_second);
  munmap(mapping, bytes);
  return limits;
}

}  // namespace

std::vector<int> usable_cpus() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof(set), &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

std::size_t bytes_saved_by_cache(std::size_t stated, std::int64_t cache_rate,
                                 std::int64_t memory_rate) {
  if (cache_rate == 0) return stated;
  const double saved = 1 - static_cast<double>(memory_rate) / static_cast<double>(cache_rate);
  // If the part that was tried did not fit, the cache holds less than that, at any speed.
  return static_cast<std::size_t>(static_cast<double>(stated) * std::max(saved, 1.0 / kCacheParts));
}

LimitFigures measure_limits() {
  const std::vector<int> cpus = usable_cpus();
  LimitFigures figures = {{"cores", std::ssize(cpus)}};
  const auto add = [&](const char* key, std::int64_t rate) { return (figures[key] = rate) > 0; };
  if (!add("float_mflops", best_rate(cpus, 4, [](std::size_t) { return multiply_floats(); })) ||
      !add("int8_mops", best_rate(cpus, 4, [](std::size_t) { return multiply_bytes(); }))) {
    return {};
  }
  const MemoryLimits memory = measure_memory(cpus);
  figures["cache_bytes"] = static_cast<std::int64_t>(memory.cache_bytes);
  return add("memory_mb_per_second", memory.mb_per_second) ? figures : LimitFigures();
}

}  // namespace lmprof::record
