// A thread-safe map from the handles of Vulkan objects to what lmprof's layer knows of each.
#pragma once

#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <utility>

namespace lmprof::probe::gpu::vulkan {

// Vulkan forbids destroying an object that another thread uses, so an entry needs no lock once
// found.
template <class Handle, class Value>
class HandleMap {
 public:
  Value* find(Handle handle) {
    const std::shared_lock lock(lock_);
    const auto found = values_.find(handle);
    return found != values_.end() ? &found->second : nullptr;
  }

  // If the handle has an entry already, returns that one unchanged.
  template <class... Args>
  Value& add(Handle handle, Args&&... args) {
    const std::lock_guard lock(lock_);
    return values_.try_emplace(handle, std::forward<Args>(args)...).first->second;
  }

  void erase(Handle handle) {
    std::unique_lock lock(lock_);
    const auto entry = values_.extract(handle);
    lock.unlock();
  }

  void for_each(auto visit) {
    const std::shared_lock lock(lock_);
    for (auto& [handle, value] : values_) visit(value);
  }

 private:
  std::shared_mutex lock_;
  std::unordered_map<Handle, Value> values_;
};

// The address of the loader's dispatch table, which identifies a handle's owner. A device shares it
// with its queues and command buffers, and an instance with its physical devices.
template <class Dispatchable>
const void* dispatch_key(Dispatchable handle) {
  return *reinterpret_cast<const void* const*>(handle);
}

}  // namespace lmprof::probe::gpu::vulkan
