// The Vulkan layer's functions that submit work, and those from which the program learns that the
// work is done.
#include <array>
#include <cstdio>

#include "probe/gpu/vulkan/device.h"

namespace lmprof::probe::gpu::vulkan {
namespace {

constinit StaticName submit_name{"vkQueueSubmit"};
constinit StaticName queue_wait{"vkQueueWaitIdle"};
constinit StaticName device_wait{"vkDeviceWaitIdle"};
constinit StaticName fence_wait{"vkWaitForFences"};
constinit StaticName fence_poll{"vkGetFenceStatus"};
constinit StaticName semaphore_wait{"vkWaitSemaphores"};

void add_queue(Device& device, VkQueue queue, std::uint32_t family, std::uint32_t index) {
  const DeviceFacts& facts = device.facts;
  if (queue == nullptr || family >= facts.families.size()) return;
  std::array<char, 48> name{};
  std::snprintf(name.data(), name.size(), "Vulkan queue %u.%u", family, index);
  device.submissions.add_queue(
      queue, name.data(),
      {facts.families[family].timestamp_bits, facts.ns_per_tick, facts.calibration});
}

void on_get_queue(Device& device, PFN_vkGetDeviceQueue next, VkDevice handle, std::uint32_t family,
                  std::uint32_t index, VkQueue* queue) {
  next(handle, family, index, queue);
  add_queue(device, *queue, family, index);
}

void on_get_queue2(Device& device, PFN_vkGetDeviceQueue2 next, VkDevice handle,
                   const VkDeviceQueueInfo2* info, VkQueue* queue) {
  next(handle, info, queue);
  add_queue(device, *queue, info->queueFamilyIndex, info->queueIndex);
}

// Gathers the batches of one vkQueueSubmit call.
struct Gathered {
  Submission submission;
  std::uint32_t operations = 0;
  std::uint32_t untimed_operations = 0;

  void add(const std::shared_ptr<Recording>& recording) {
    if (!recording->operations.empty()) submission.runs.push_back({recording});
    operations += recording->operations.size() + recording->untimed_operations;
    untimed_operations += recording->untimed_operations;
    submission.may_wait_for_host |= recording->waits_for_event;
    for (const auto& secondary : recording->secondaries) add(secondary);
  }

  void add(Device& device, VkCommandBuffer handle) {
    submission.signals.clear();  // an earlier batch's signals don't wait for this buffer
    const CommandBuffer* buffer = device.buffers.find(handle);
    if (buffer != nullptr && buffer->recording != nullptr) add(buffer->recording);
  }

  void add(Device& device, const VkSubmitInfo& batch) {
    for (VkCommandBuffer buffer : std::span(batch.pCommandBuffers, batch.commandBufferCount))
      add(device, buffer);
    const auto* timeline = find_in_chain<VkTimelineSemaphoreSubmitInfo>(
        batch.pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
    if (timeline == nullptr) return;
    const auto list = [](const VkSemaphore* semaphores, const std::uint64_t* values,
                         std::uint32_t count, std::vector<Signal>& into) {
      for (std::uint32_t index = 0; values != nullptr && index < count; ++index)
        into.push_back({semaphores[index], values[index]});
    };
    list(batch.pWaitSemaphores, timeline->pWaitSemaphoreValues,
         std::min(batch.waitSemaphoreCount, timeline->waitSemaphoreValueCount), submission.waits);
    list(batch.pSignalSemaphores, timeline->pSignalSemaphoreValues,
         std::min(batch.signalSemaphoreCount, timeline->signalSemaphoreValueCount),
         submission.signals);
  }

  void add(Device& device, const VkSubmitInfo2& batch) {
    for (const auto& info : std::span(batch.pWaitSemaphoreInfos, batch.waitSemaphoreInfoCount)) {
      submission.waits.push_back({info.semaphore, info.value});
    }
    for (const auto& info : std::span(batch.pCommandBufferInfos, batch.commandBufferInfoCount))
      add(device, info.commandBuffer);
    for (const auto& info :
         std::span(batch.pSignalSemaphoreInfos, batch.signalSemaphoreInfoCount)) {
      submission.signals.push_back({info.semaphore, info.value});
    }
  }
};

constexpr auto kSubmit = [](Device& device, auto next, VkQueue queue, std::uint32_t count,
                            const auto* batches, VkFence fence) {
  Gathered gathered{{.fence = fence, .origin = current_origin()}};
  for (const auto& batch : std::span(batches, count)) gathered.add(device, batch);
  Submission& submission = gathered.submission;
  if (submission.origin.phase == 0 && device.facts.submits_from_helpers)
    submission.origin.phase = latest_phase();
  device.submissions.prepare(queue, submission);
  if (!submission.runs.empty()) count_timed_operation();
  submission.submitted_ns = abi::monotonic_ns();
  const Ticks begin = now();
  const VkResult result = next(queue, count, batches, fence);
  if (result != VK_SUCCESS) {
    device.submissions.abandon(submission);
    if (gathered.operations > 0) {
      write_missing(0, 0, reason_with_code("the driver refused them", "Vulkan", result),
                    gathered.operations);
    }
    if (result == VK_ERROR_DEVICE_LOST) device.submissions.on_device_lost();
    return result;
  }
  const Id phase = submission.origin.phase;
  if (level() == Level::kKernel || gathered.operations > 0) {
    submission.launch = write_launch(submit_name.id(), begin, now(), phase, gathered.operations);
  }
  if (gathered.untimed_operations > 0) {
    write_missing(submission.launch, phase, reasons::no_timestamps.id(),
                  gathered.untimed_operations);
  }
  device.submissions.add(queue, std::move(submission));
  return result;
};

// Whether the call found the work done.
bool found_done(Device& device, VkResult result) {
  if (result == VK_ERROR_DEVICE_LOST) device.submissions.on_device_lost();
  return result == VK_SUCCESS;
}

template <class... Args>
VkResult wait(StaticName& name, VkResult (*next)(Args...), std::type_identity_t<Args>... args) {
  const Ticks begin = now();
  const VkResult result = next(args...);
  if (level() == Level::kKernel) write_wait(name.id(), begin, now());
  return result;
}

VkResult on_queue_wait(Device& device, PFN_vkQueueWaitIdle next, VkQueue queue) {
  const VkResult result = wait(queue_wait, next, queue);
  if (found_done(device, result)) device.submissions.on_idle(queue);
  return result;
}

VkResult on_device_wait(Device& device, PFN_vkDeviceWaitIdle next, VkDevice handle) {
  const VkResult result = wait(device_wait, next, handle);
  if (found_done(device, result)) device.submissions.on_idle(nullptr);
  return result;
}

// Programs spin on a fence for a quicker start. A series of such polls is recorded as one wait.
VkResult poll_fence(auto poll) {
  struct Spin {
    Ticks begin;
    Ticks end;
  };
  static thread_local constinit Spin spin{};
  const Ticks begin = now();
  const VkResult result = poll();
  const bool goes_on = begin - spin.end < session().ticks_per_ms / 10;
  spin = {goes_on ? spin.begin : begin, now()};
  if (result == VK_NOT_READY || result == VK_TIMEOUT) return result;
  if (goes_on && level() == Level::kKernel) write_wait(fence_poll.id(), spin.begin, spin.end);
  spin = {};
  return result;
}

VkResult on_fence_status(Device& device, PFN_vkGetFenceStatus next, VkDevice handle,
                         VkFence fence) {
  const VkResult result = poll_fence([&] { return next(handle, fence); });
  if (found_done(device, result)) device.submissions.on_fence(fence);
  return result;
}

VkResult on_fence_wait(Device& device, PFN_vkWaitForFences next, VkDevice handle,
                       std::uint32_t count, const VkFence* fences, VkBool32 all,
                       std::uint64_t timeout) {
  const VkResult result = timeout == 0
                              ? poll_fence([&] { return next(handle, count, fences, all, 0); })
                              : wait(fence_wait, next, handle, count, fences, all, timeout);
  if (!found_done(device, result)) return result;
  for (VkFence fence : std::span(fences, count)) {
    if (all != VK_FALSE || count == 1 || device.calls.GetFenceStatus(handle, fence) == VK_SUCCESS) {
      device.submissions.on_fence(fence);
    }
  }
  return result;
}

VkResult on_semaphore_value(Device& device, PFN_vkGetSemaphoreCounterValue next, VkDevice handle,
                            VkSemaphore semaphore, std::uint64_t* value) {
  const VkResult result = next(handle, semaphore, value);
  if (found_done(device, result)) device.submissions.on_semaphore({semaphore, *value});
  return result;
}

void on_destroy_semaphore(Device& device, PFN_vkDestroySemaphore next, VkDevice handle,
                          VkSemaphore semaphore, const VkAllocationCallbacks* allocator) {
  device.submissions.forget_semaphore(semaphore);
  next(handle, semaphore, allocator);
}

template <PFN_vkGetSemaphoreCounterValue Calls::*ValueOf>
VkResult on_semaphore_wait(Device& device, PFN_vkWaitSemaphores next, VkDevice handle,
                           const VkSemaphoreWaitInfo* info, std::uint64_t timeout) {
  const VkResult result =
      timeout == 0 ? next(handle, info, 0) : wait(semaphore_wait, next, handle, info, timeout);
  if (!found_done(device, result)) return result;
  const bool all = (info->flags & VK_SEMAPHORE_WAIT_ANY_BIT) == 0;
  for (std::uint32_t index = 0; index < info->semaphoreCount; ++index) {
    Signal reached{info->pSemaphores[index], info->pValues[index]};
    if (all || (device.calls.*ValueOf)(handle, reached.semaphore, &reached.value) == VK_SUCCESS) {
      device.submissions.on_semaphore(reached);
    }
  }
  return result;
}

}  // namespace

std::span<const Intercept> queue_intercepts() {
  static const std::array kAll = {
      LMPROF_INTERCEPT(GetDeviceQueue, on_get_queue),
      LMPROF_INTERCEPT(GetDeviceQueue2, on_get_queue2),
      LMPROF_INTERCEPT(QueueSubmit, kSubmit),
      LMPROF_INTERCEPT(QueueSubmit2, kSubmit),
      LMPROF_INTERCEPT(QueueSubmit2KHR, kSubmit),
      LMPROF_INTERCEPT(QueueWaitIdle, on_queue_wait),
      LMPROF_INTERCEPT(DeviceWaitIdle, on_device_wait),
      LMPROF_INTERCEPT(GetFenceStatus, on_fence_status),
      LMPROF_INTERCEPT(WaitForFences, on_fence_wait),
      LMPROF_INTERCEPT(GetSemaphoreCounterValue, on_semaphore_value),
      LMPROF_INTERCEPT(GetSemaphoreCounterValueKHR, on_semaphore_value),
      LMPROF_INTERCEPT(DestroySemaphore, on_destroy_semaphore),
      LMPROF_INTERCEPT(WaitSemaphores, on_semaphore_wait<&Calls::GetSemaphoreCounterValue>),
      LMPROF_INTERCEPT(WaitSemaphoresKHR, on_semaphore_wait<&Calls::GetSemaphoreCounterValueKHR>),
  };
  return kAll;
}

}  // namespace lmprof::probe::gpu::vulkan
