// Times the loops of limit_loops.h on threads pinned to each CPU, and keeps the best trial's rate.
#include "record/limits/limit_trials.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <future>
#include <numeric>

#include "abi/clock.h"
#include "record/limits/limit_loops.h"
#include "sensors/files.h"
#include "sensors/sensor.h"

namespace lmprof::record {
namespace {

constexpr char kOneCore[] = "one_core.";
constexpr std::size_t kPiece = 1 << 20;
// Long enough for a governor to raise the clock. The trials of reading memory come later, when the
// clock is up already.
constexpr std::uint64_t kArithmeticTrialNs = 25'000'000;
constexpr std::uint64_t kReadingTrialNs = 8'000'000;
constexpr std::uint64_t kLongestWaitNs = 1'000'000'000;

// The size of the last-level caches together, as the kernel states it. A phone seldom states it,
// and is taken to have 8 MiB.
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

// Runs work(thread) on each CPU at once.
std::vector<double> on_every_cpu(const std::vector<int>& cpus, auto work) {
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
  std::vector<double> results;
  results.reserve(threads.size());
  for (std::future<double>& thread : threads) results.push_back(thread.get());
  return results;
}

// Calls `step` again and again on each CPU, and gives each thread's rate in millions a second.
// Empty if a thread lost its core to another program. Every thread keeps working from before the
// first is timed until the last is done. That warms the caches, and no thread ever has the memory
// bus to itself.
std::vector<double> run_trial(const std::vector<int>& cpus, std::uint64_t trial_ns, auto step) {
  std::atomic<std::size_t> warming = cpus.size();
  std::atomic<std::size_t> timing = cpus.size();
  std::atomic<bool> was_disturbed = false;
  std::vector<double> rates = on_every_cpu(cpus, [&](std::size_t thread) {
    step(thread);
    const std::uint64_t ready = abi::monotonic_ns();
    const std::uint64_t cpu_ready = sensors::thread_cpu_ns();
    // A thread that could not be started must not hold the others for ever.
    for (--warming; warming > 0 && abi::monotonic_ns() - ready < kLongestWaitNs;) step(thread);
    const std::uint64_t begin = abi::monotonic_ns();
    double done = 0;
    std::uint64_t ns = 0;
    for (; ns < trial_ns; ns = abi::monotonic_ns() - begin) done += step(thread);
    if (sensors::thread_cpu_ns() - cpu_ready < begin - ready + ns - ns / 20) was_disturbed = true;
    for (--timing; timing > 0 && warming == 0;) step(thread);
    return done * 1000 / static_cast<double>(ns);
  });
  return was_disturbed ? std::vector<double>() : rates;
}

struct BestRate {
  std::int64_t of_all = 0;  // in millions a second; 0 if every trial was disturbed
  int fastest_cpu = 0;
};

BestRate best_rate(const std::vector<int>& cpus, int trials, std::uint64_t trial_ns, auto step) {
  BestRate best;
  for (int spare = 4; trials > 0 && spare > 0;) {
    const std::vector<double> rates = run_trial(cpus, trial_ns, step);
    --(rates.empty() ? spare : trials);
    const auto sum = static_cast<std::int64_t>(std::accumulate(rates.begin(), rates.end(), 0.0));
    if (sum > best.of_all) best = {sum, cpus[std::ranges::max_element(rates) - rates.begin()]};
  }
  return best;
}

// Adds the rates of arithmetic. Gives the fastest CPU, or no value if the machine was busy.
std::optional<int> add_arithmetic(const std::vector<int>& cpus, const std::string& group,
                                  LimitFigures& figures) {
  const BestRate floats =
      best_rate(cpus, 4, kArithmeticTrialNs, [](std::size_t) { return multiply_floats(); });
  if (floats.of_all == 0) return std::nullopt;
  const BestRate bytes =
      best_rate(cpus, 3, kArithmeticTrialNs, [](std::size_t) { return multiply_bytes(); });
  figures[group + "float_mflops"] = floats.of_all;
  figures[group + "int8_mops"] = bytes.of_all;
  return bytes.of_all > 0 ? std::optional(floats.fastest_cpu) : std::nullopt;
}

// Adds the rates of reading memory and the caches. False if the machine was busy.
bool add_reading(const std::vector<int>& cpus, std::span<const std::byte> memory,
                 const std::string& group, LimitFigures& figures) {
  const std::size_t share = memory.size() / cpus.size();
  // Which piece a thread reads next. Each thread's counter has a cache line of its own.
  struct alignas(128) Place {
    std::size_t piece = 0;
  };
  std::vector<Place> places(cpus.size());
  const std::int64_t memory_rate =
      best_rate(cpus, 8, kReadingTrialNs, [&](std::size_t thread) {
        const std::size_t piece = places[thread].piece++ % (share / kPiece);
        read_memory(memory.subspan(thread * share + piece * kPiece, kPiece));
        return static_cast<double>(kPiece);
      }).of_all;
  if (memory_rate == 0) return false;
  // Each step reads the whole size, since a cache may keep one part of it and not another.
  const BandwidthCurve ladder = measure_bandwidth_curve(share, memory_rate, [&](std::size_t bytes) {
    return best_rate(cpus, 2, kReadingTrialNs,
                     [&](std::size_t thread) {
                       read_memory(memory.subspan(thread * share, bytes));
                       return static_cast<double>(bytes);
                     })
        .of_all;
  });
  figures[group + "memory_mb_per_second"] = memory_rate;
  for (const auto& [bytes, rate] : ladder)
    figures[group + "streaming_mb_per_second." + std::to_string(bytes * cpus.size())] = rate;
  return !ladder.empty();
}

bool add_reading_of_all_and_one(const std::vector<int>& cpus, int fastest_cpu,
                                LimitFigures& figures) {
  // The buffer is far larger than the stated cache. That figure is only an upper bound, since a
  // virtual machine states the whole of a cache that it shares.
  const std::size_t share =
      (std::max(8 * stated_cache_bytes(cpus), 128 * kPiece) / kPiece / cpus.size() + 1) * kPiece;
  const std::size_t bytes = share * cpus.size();
  if (static_cast<double>(bytes) > free_bytes() / 3) return false;
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return false;
  madvise(mapping, bytes, MADV_HUGEPAGE);
  const std::span memory(static_cast<std::byte*>(mapping), bytes);
  on_every_cpu(cpus, [&](std::size_t thread) {
    std::memset(&memory[thread * share], 1, share);
    return 0.0;
  });
  const bool is_done = add_reading(cpus, memory, "", figures) &&
                       (cpus.size() == 1 || add_reading({fastest_cpu}, memory, kOneCore, figures));
  munmap(mapping, bytes);
  return is_done;
}

}  // namespace

double free_bytes() {
  double bytes =
      1024 *
      sensors::field_of(sensors::text_or_empty("/proc/meminfo"), "MemAvailable:").value_or(0);
  for (const char* limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    bytes = std::min(bytes, sensors::number_in(limit).value_or(bytes));
  return bytes;
}

std::vector<int> usable_cpus() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof(set), &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

BandwidthCurve measure_bandwidth_curve(
    std::size_t max_bytes, std::int64_t memory_rate,
    const std::function<std::int64_t(std::size_t bytes)>& rate_of) {
  BandwidthCurve ladder;
  // Stops after two slow sizes in a row, since one may be chance.
  int slow_in_a_row = 0;
  // 128 KiB, 192, 256, 384 and so on.
  for (std::size_t bytes = 128 << 10; bytes < max_bytes && slow_in_a_row < 2;
       bytes += std::bit_floor(bytes) / 2) {
    const std::int64_t rate = ladder[bytes] = rate_of(bytes);
    if (rate == 0) return {};
    slow_in_a_row = rate <= memory_rate + memory_rate / 20 ? slow_in_a_row + 1 : 0;
  }
  ladder[max_bytes] = memory_rate;
  return ladder;
}

LimitFigures measure_limits() {
  const std::vector<int> cpus = usable_cpus();
  LimitFigures figures = {{"cores", std::ssize(cpus)}};
  const std::optional<int> fastest = add_arithmetic(cpus, "", figures);
  const bool is_done = fastest &&
                       (cpus.size() == 1 || add_arithmetic({*fastest}, kOneCore, figures)) &&
                       add_reading_of_all_and_one(cpus, *fastest, figures);
  return is_done ? figures : LimitFigures();
}

}  // namespace lmprof::record
