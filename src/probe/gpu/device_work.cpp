// Writes the records of GPU work to the calling thread's ring, for OpenCL, Vulkan and CUDA alike.
#include "probe/gpu/device_work.h"

#include <cstdio>

#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::gpu {

NameId reason_with_code(const char* text, const char* api, int code) {
  std::array<char, 160> reason{};
  std::snprintf(reason.data(), reason.size(), "%s (%s error %d)", text, api, code);
  return intern(reason.data());
}

NameId device_name(const char* name, std::size_t twins_before) {
  if (twins_before == 0) return intern(name);
  std::array<char, 320> numbered{};
  std::snprintf(numbered.data(), numbered.size(), "%s #%zu", name, twins_before + 1);
  return intern(numbered.data());
}

Queue announce_queue(std::string_view name, NameId device, NameId backend, Id clock) {
  const Queue queue{new_id(), clock, device, backend};
  emit(abi::Priority::kPhase, now(), abi::QueueRecord{queue.id, clock, intern(name), device});
  return queue;
}

void write_snapshot(ClockFit& fit, Id clock) {
  if (const auto snapshot = fit.take_snapshot(clock)) emit(abi::Priority::kPhase, now(), *snapshot);
}

std::uint64_t write_launch(NameId name, Ticks begin, Ticks end, Id phase, std::uint32_t operations,
                           std::uint64_t launch) {
  if (launch == 0) launch = new_launch();
  // A full ring drops a launch later than it drops kernels, so that analysis can tell lost kernels
  // from an idle device.
  emit(abi::Priority::kDescription, end,
       abi::LaunchRecord{begin, end, launch, phase, name, operations});
  return launch;
}

void write_operation(const Queue& queue, const Operation& operation, std::uint64_t launch,
                     const DeviceTimes& times) {
  const Origin& origin = operation.origin;
  if (operation.is_copy) {
    emit(abi::Priority::kKernel, now(),
         abi::TransferRecord{.begin = times.begin,
                             .end = times.end,
                             .bytes = operation.bytes,
                             .launch = launch,
                             .queue = queue.id,
                             .phase = origin.phase,
                             .name = origin.step != 0 ? origin.step : operation.name});
    return;
  }
  emit(abi::Priority::kKernel, now(),
       abi::KernelRecord{.begin = times.begin,
                         .end = times.end,
                         .queued = times.queued,
                         .submitted = times.submitted,
                         .launch = launch,
                         .graph = origin.graph,
                         .node = origin.node,
                         .step = origin.step,
                         .queue = queue.id,
                         .phase = origin.phase,
                         .name = operation.name,
                         .device = queue.device,
                         .backend = queue.backend,
                         .global_size = operation.global_size,
                         .local_size = operation.local_size});
}

void write_missing(std::uint64_t launch, Id phase, NameId reason, std::uint32_t operations) {
  emit(abi::Priority::kDescription, now(), abi::MissingRecord{launch, phase, reason, operations});
}

void write_wait(NameId name, Ticks begin, Ticks end) {
  emit(abi::Priority::kDescription, end,
       abi::SpanRecord{begin, end, current_origin().phase, name, abi::SpanKind::kDeviceWait});
}

void write_build(NameId name, Ticks begin) {
  const Id own_phase = current_origin().phase;
  const Id phase = own_phase != 0 ? own_phase : latest_phase();
  const Ticks end = now();
  emit(abi::Priority::kPhase, end, abi::SpanRecord{begin, end, phase, name, abi::SpanKind::kBuild});
}

}  // namespace lmprof::probe::gpu
