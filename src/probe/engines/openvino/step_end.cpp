// Takes an inference's end from the request's callback, or else from the CPU plugin's last sign of
// work on that request. Both name the request, so no other model's end can be taken for it.
#include "probe/engines/openvino/step_end.h"

#include <utility>

#include "probe/runtime/pointer_table.h"

namespace lmprof::probe::openvino {
namespace {

// The requests without a callback that are running.
constinit PointerTable<std::atomic<Ticks>*, 64> watched_requests;

}  // namespace

void StepEnd::listen_to(Request& request) {
  if (!runtime.shows_ends) return;
  Callback callback(this, [](void* const* self) {
    static_cast<StepEnd*>(*self)->reported_.store(now(), std::memory_order_release);
  });
  has_callback_ = succeeds([&] { runtime.set_callback(&request, callback); });
}

void StepEnd::begin(const Request& request, bool is_async) {
  reported_ = progressed_ = 0;
  if (!is_async || has_callback_) return;
  if (auto** entry = watched_requests.find_or_add(request.shared.object)) {
    *entry = &progressed_;
    watched_ = request.shared.object;
  }
}

void StepEnd::end() { watched_requests.erase(std::exchange(watched_, nullptr)); }

Ticks StepEnd::time(Request& request) const {
  if (watched_ == nullptr || !runtime.shows_ends) return reported_time();
  bool is_done = false;
  succeeds([&] { is_done = runtime.wait_for(&request, 0); });
  return is_done ? progressed_.load() : 0;
}

[[gnu::hot]] void StepEnd::see_progress(const void* request) {
  std::atomic<Ticks>** entry = watched_requests.find(request);
  if (std::atomic<Ticks>* time = entry != nullptr ? *entry : nullptr)
    time->store(now(), std::memory_order_relaxed);
}

}  // namespace lmprof::probe::openvino
