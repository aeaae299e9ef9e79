// The threads that read the sensors, and the rules for dropping a sensor that fails or hangs.
#include "sensors/poller.h"

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace lmprof::sensors {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;

constexpr auto kQuickRead = 2ms;
constexpr auto kStall = 100ms;
constexpr auto kTooSlow = 2s;
constexpr auto kLastReadPatience = 200ms;
constexpr int kMaxFailures = 3;
// A sensor's period is at least this many times the CPU time of one read. So a costly one, such as
// that of a process with many threads, is read less often.
constexpr int kPeriodPerCost = 250;
constexpr char kSlowCause[] = "no answer came in time";

std::chrono::nanoseconds thread_time() { return std::chrono::nanoseconds(thread_cpu_ns()); }

// Runs without the lock. Gives the cause of a failure, or an empty text on success.
std::string try_read(const std::function<void(Samples&)>& read, Samples& samples) {
  const std::uint64_t begin_ns = abi::monotonic_ns();
  try {
    read(samples);
  } catch (const std::exception& error) {
    return error.what();
  }
  const std::uint64_t middle_ns = begin_ns + (abi::monotonic_ns() - begin_ns) / 2;
  for (Sample& sample : samples) {
    if (sample.monotonic_ns == 0) sample.monotonic_ns = middle_ns;
  }
  return {};
}

}  // namespace

struct PolledSensor {
  Sensor sensor;
  bool is_shared = false;
  bool is_done = false;
  bool has_worked = false;
  bool reads_rail = false;
  int failures = 0;
  Clock::duration usual_cost{};
  Clock::time_point due{};
  std::optional<Clock::time_point> reading_since{};
  std::string why_dropped{};

  void drop(std::string cause) {
    if (!std::exchange(is_done, true)) why_dropped = std::move(cause);
  }
};

struct Poller::State : std::enable_shared_from_this<State> {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<PolledSensor> entries;
  Samples samples;
  bool is_finishing = false;
  Clock::duration shortest_period = kFastPeriod;
  int shared_thread = 0;  // the number of the current shared thread; older ones have stalled

  void start(auto run) {
    std::thread([self = shared_from_this(), run] {
      Lock lock(self->mutex);
      run(*self, lock);
    }).detach();
  }

  void start_own_thread(PolledSensor& entry) {
    start([&entry](State& state, Lock& lock) { state.read_alone(entry, lock); });
  }

  void start_shared_thread() {
    start(
        [number = ++shared_thread](State& state, Lock& lock) { state.read_shared(number, lock); });
  }

  // Reads one sensor, releasing the lock meanwhile. Gives the time that it took.
  Clock::duration read(PolledSensor& entry, Lock& lock) {
    const bool is_last = is_finishing;
    const Clock::time_point begin = Clock::now();
    entry.reading_since = begin;
    Samples fresh;
    lock.unlock();
    const auto cost_before = thread_time();
    const std::string failure =
        try_read(is_last && entry.sensor.finish ? entry.sensor.finish : entry.sensor.read, fresh);
    const auto cost = thread_time() - cost_before;
    lock.lock();
    entry.reading_since.reset();
    entry.usual_cost += (cost - entry.usual_cost) / 8;
    entry.due = begin + std::clamp<Clock::duration>(entry.usual_cost * kPeriodPerCost,
                                                    entry.sensor.period, 20 * entry.sensor.period);
    entry.reads_rail = entry.reads_rail || std::ranges::any_of(fresh, is_of_rail);
    if (shortest_period > kFastPeriod && !entry.reads_rail)
      entry.due = std::max(entry.due, begin + shortest_period);
    entry.failures = failure.empty() ? 0 : entry.failures + 1;
    entry.has_worked = entry.has_worked || failure.empty();
    if (entry.failures == kMaxFailures || (entry.failures > 0 && (is_last || !entry.has_worked)))
      entry.drop(failure);
    if (!entry.is_done && failure.empty())
      std::move(fresh.begin(), fresh.end(), std::back_inserter(samples));
    entry.is_done = entry.is_done || is_last;
    if (is_finishing) changed.notify_all();
    return Clock::now() - begin;
  }

  void read_alone(PolledSensor& entry, Lock& lock) {
    while (!entry.is_done) {
      changed.wait_until(lock, entry.due, [&] { return is_finishing; });
      // A sensor with a `finish` keeps its own thread, since that call may take long.
      if (!entry.is_done && read(entry, lock) < kQuickRead && !entry.sensor.finish &&
          !is_finishing) {
        entry.is_shared = true;
        return;
      }
    }
  }

  void read_shared(int number, Lock& lock) {
    for (bool is_last = false; !is_last;) {
      const bool has_rail = std::ranges::any_of(entries, [](const PolledSensor& entry) {
        return entry.reads_rail && entry.is_shared && !entry.is_done;
      });
      const Clock::duration period = has_rail ? Clock::duration(kFastPeriod) : shortest_period;
      is_last = changed.wait_for(lock, period, [&] { return is_finishing; });
      const Clock::time_point soon = Clock::now() + period / 2;
      // NOLINTNEXTLINE(modernize-loop-convert): more may be added during a read
      for (std::size_t index = 0; index < entries.size(); ++index) {
        PolledSensor& entry = entries[index];
        if (!entry.is_shared || entry.is_done || (entry.due > soon && !is_last)) continue;
        const Clock::duration time = read(entry, lock);
        if (number != shared_thread) return read_alone(entry, lock);
        if (time < 10 * kQuickRead) continue;
        entry.is_shared = false;
        start_own_thread(entry);
      }
    }
  }

  void notice_stalls() {
    const Clock::time_point now = Clock::now();
    for (PolledSensor& entry : entries) {
      if (!entry.reading_since) continue;
      if (now - *entry.reading_since > kTooSlow) entry.drop(kSlowCause);
      if (entry.is_shared && now - *entry.reading_since > kStall) {
        entry.is_shared = false;
        start_shared_thread();
      }
    }
  }
};

Poller::Poller() : state_(std::make_shared<State>()) {
  const Lock lock(state_->mutex);
  state_->start_shared_thread();
}

Poller::~Poller() {
  const Lock lock(state_->mutex);
  for (PolledSensor& entry : state_->entries) entry.is_done = true;
  state_->is_finishing = true;
  state_->changed.notify_all();
}

void Poller::add(std::vector<Sensor> sensors) {
  const Lock lock(state_->mutex);
  for (Sensor& sensor : sensors)
    state_->start_own_thread(state_->entries.emplace_back(PolledSensor{std::move(sensor)}));
}

Samples Poller::take_samples() {
  const Lock lock(state_->mutex);
  state_->notice_stalls();
  return std::exchange(state_->samples, {});
}

void Poller::slow_down(double factor) {
  const Lock lock(state_->mutex);
  state_->shortest_period = std::chrono::round<Clock::duration>(kFastPeriod * factor);
}

void Poller::finish() {
  Lock lock(state_->mutex);
  std::deque<PolledSensor>& entries = state_->entries;
  state_->is_finishing = true;
  state_->changed.notify_all();
  const auto all = [&](auto holds) { return std::all_of(entries.begin(), entries.end(), holds); };
  const auto is_done = [](const PolledSensor& entry) { return entry.is_done; };
  for (int round = 0; round < 2; ++round) {
    state_->changed.wait_for(lock, kLastReadPatience, [&] { return all(is_done); });
    state_->notice_stalls();
  }
  state_->changed.wait_for(lock, 5s, [&] {
    return all([](const PolledSensor& entry) { return entry.is_done || !entry.sensor.finish; });
  });
  for (PolledSensor& entry : entries) {
    if (!entry.has_worked || entry.sensor.finish) entry.drop(kSlowCause);
  }
}

std::map<std::string, std::vector<std::string>> Poller::dropped() const {
  const Lock lock(state_->mutex);
  std::map<std::string, std::vector<std::string>> names;
  for (const PolledSensor& entry : state_->entries) {
    if (!entry.why_dropped.empty()) names[entry.why_dropped].push_back(entry.sensor.name);
  }
  return names;
}

}  // namespace lmprof::sensors
