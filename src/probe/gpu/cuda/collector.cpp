// The library that the CUDA driver loads through CUDA_INJECTION64_PATH. It starts and stops CUPTI.
#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "probe/gpu/cuda/activities.h"
#include "probe/runtime/bridge.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::gpu::cuda {
namespace {

// CUPTI gives a buffer back only once all the work in it is complete, so small buffers arrive
// sooner.
constexpr std::size_t kBufferBytes = std::size_t{256} << 10;
constexpr std::chrono::milliseconds kFlushPeriod(200);

struct Collector {
  Cupti cupti;
  pid_t process = getpid();
  CUpti_SubscriberHandle subscriber = nullptr;
  Launches launches;
  Activities activities{launches};
  std::once_flag devices_named;
  std::mutex flush_lock;
  std::atomic<bool> has_stopped = false;
  std::atomic<bool> program_has_cupti = false;
};

// Never destroyed: CUPTI's threads may call back until the very end.
Collector* collector = nullptr;

// The clock for CUPTI's records. This callback can't be unregistered, so once the program uses
// CUPTI itself, it gives CUPTI's default clock.
std::uint64_t read_clock() {
  if (!collector->program_has_cupti) return abi::monotonic_ns();
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void on_call(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return;
  const KeepErrno keep_errno;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.context != nullptr)
    std::call_once(collector->devices_named, [] { collector->activities.name_devices(); });
  collector->launches.on_call(id, call);
}

void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = static_cast<std::uint8_t*>(std::calloc(1, kBufferBytes));
  *size = *buffer != nullptr ? kBufferBytes : 0;
  *max_records = 0;
}

void take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t,
                 std::size_t filled) {
  const Cupti& cupti = collector->cupti;
  CUpti_Activity* record = nullptr;
  while (filled > 0 && cupti.next_record(buffer, filled, &record) == CUPTI_SUCCESS)
    collector->activities.write(*record);
  std::free(buffer);
  std::size_t dropped = 0;
  if (cupti.dropped_records(context, stream, &dropped) == CUPTI_SUCCESS && dropped > 0) {
    write_missing(0, 0, intern("CUPTI dropped their records"), static_cast<std::uint32_t>(dropped));
  }
}

// CUPTI's own periodic flush gives back only buffers that are full.
void flush_until_stopped() {
  for (;;) {
    std::this_thread::sleep_for(kFlushPeriod);
    const std::lock_guard lock(collector->flush_lock);
    if (collector->has_stopped) return;
    collector->cupti.flush(0);
  }
}

bool start_flushing() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // the program's signals are not for this thread
  pthread_t thread{};
  const auto run = [](void*) -> void* {
    flush_until_stopped();
    return nullptr;
  };
  const bool started = pthread_create(&thread, nullptr, run, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started && pthread_detach(thread) == 0;
}

// Flushes for the last time, without waiting for work in flight. False if the collector had stopped
// already, or if this is the child of a fork.
bool stop() {
  if (getpid() != collector->process) return false;
  const std::lock_guard lock(collector->flush_lock);
  if (collector->has_stopped.exchange(true)) return false;
  collector->cupti.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return true;
}

void let_go_of_cupti() {
  for (const CUpti_ActivityKind kind : kActivityKinds) collector->cupti.disable(kind);
  collector->cupti.unsubscribe(collector->subscriber);
}

// Hands CUPTI over to the program, which is about to use it itself.
void step_aside() {
  if (!stop()) return;
  let_go_of_cupti();
  // Buffers that CUPTI still holds would go to the program's callback, which didn't lend them.
  collector->cupti.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  collector->program_has_cupti = true;
  note(
      "CUDA work was timed only until the program began to use CUPTI itself, as torch.profiler "
      "does. Turn that off to see the rest.");
}

CUptiResult start_cupti() {
  const Cupti& cupti = collector->cupti;
  CUptiResult result = cupti.subscribe(&collector->subscriber, on_call, nullptr);
  if (result != CUPTI_SUCCESS) return result;
  result = cupti.set_clock(read_clock);
  if (result == CUPTI_SUCCESS) result = cupti.set_buffers(lend_buffer, take_buffer);
  for (const CUpti_ActivityKind kind : kActivityKinds) {
    if (result == CUPTI_SUCCESS) result = cupti.enable(kind);
  }
  if (result == CUPTI_SUCCESS) result = collector->launches.follow(cupti, collector->subscriber);
  if (result != CUPTI_SUCCESS) let_go_of_cupti();
  return result;
}

void start(const CollectorApi& probe) {
  session().engine_processes.fetch_add(1);
  std::string why_not;
  if (const std::optional<Cupti> cupti = Cupti::load(why_not)) {
    collector = new Collector{*cupti};
    if (const CUptiResult result = start_cupti(); result != CUPTI_SUCCESS) {
      collector->program_has_cupti = true;
      why_not = cupti->describe(result);
    }
  }
  if (!why_not.empty()) return note("CUDA work was not timed: " + why_not);
  if (!start_flushing())
    remark("CUDA's times are read only at exit, because no thread could be started.");
  std::atexit([] { stop(); });
  probe.before_program_uses_cupti(step_aside);
}

}  // namespace
}  // namespace lmprof::probe::gpu::cuda

// Always reports success, so that the driver starts as it would without lmprof.
// NOLINTNEXTLINE(readability-identifier-naming): the driver's name
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  using namespace lmprof::probe;
  static std::once_flag started;
  std::call_once(started, [] {
    const KeepErrno keep_errno;
    if (const CollectorApi* probe = connect_to_probe()) gpu::cuda::start(*probe);
  });
  return 1;
}
