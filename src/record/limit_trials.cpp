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

// Of the last level, over all its instances. A phone seldom says, and has a few mebibytes.
std::size_t cache_bytes(const std::vector<int>& cpus) {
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

std::int64_t memory_rate(const std::vector<int>& cpus, std::size_t cache) {
  const std::size_t pieces = std::max(8 * cache, 128 * kPiece) / kPiece / cpus.size() + 1;
  const std::size_t bytes = pieces * kPiece * cpus.size();
  if (static_cast<double>(bytes) > free_bytes() / 3) return 0;
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return 0;
  madvise(mapping, bytes, MADV_HUGEPAGE);
  const auto share = [&](std::size_t thread) {
    return std::span(static_cast<std::byte*>(mapping) + thread * pieces * kPiece, pieces * kPiece);
  };
  on_every_cpu(cpus, [&](std::size_t thread) {
    std::memset(share(thread).data(), 1, share(thread).size());
    return 0.0;
  });
  std::vector<std::size_t> next(cpus.size());
  const std::int64_t rate = best_rate(cpus, 8, [&](std::size_t thread) {
    read_memory(share(thread).subspan(next[thread]++ % pieces * kPiece, kPiece));
    return static_cast<double>(kPiece);
  });
  munmap(mapping, bytes);
  return rate;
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

LimitFigures measure_limits() {
  const std::vector<int> cpus = usable_cpus();
  LimitFigures figures = {{"cores", std::ssize(cpus)}, {"cache_bytes", cache_bytes(cpus)}};
  const auto add = [&](const char* key, std::int64_t rate) { return (figures[key] = rate) > 0; };
  const bool is_whole =
      add("float_mflops", best_rate(cpus, 4, [](std::size_t) { return multiply_floats(); })) &&
      add("int8_mops", best_rate(cpus, 4, [](std::size_t) { return multiply_bytes(); })) &&
      add("memory_mb_per_second", memory_rate(cpus, cache_bytes(cpus)));
  return is_whole ? figures : LimitFigures();
}

}  // namespace lmprof::record
