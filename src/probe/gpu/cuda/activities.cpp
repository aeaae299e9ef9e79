// Writes CUPTI's activity records as kernels and copies, each tied to its launch by correlation id.
#include "probe/gpu/cuda/activities.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>

#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::gpu::cuda {
namespace {

constinit StaticName never_finished{
    "they were still in flight at the end, or failed on the device"};
constinit StaticName copy_between_devices{"copy between devices"};
constinit StaticName copy_on_host{"copy on host"};

// Every later version of these records starts with the same fields.
using KernelRecord = CUpti_ActivityKernel4;
using CopyRecord = CUpti_ActivityMemcpy;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP;
using FillRecord = CUpti_ActivityMemset;

// "void ns::gemm<float>(float*, int)" becomes "ns::gemm<float>".
std::string_view without_signature(std::string_view name) {
  if (name.starts_with("void ")) name.remove_prefix(5);
  if (!name.ends_with(')')) return name;
  int depth = 0;
  for (std::size_t place = name.size(); place-- > 1;) {
    if (name[place] == ')') ++depth;
    if (name[place] == '(' && --depth == 0) return name.substr(0, place);
  }
  return name;
}

NameId copy_name(std::uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return names::copy_to_device.id();
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return names::copy_to_host.id();
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return copy_on_host.id();
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return copy_between_devices.id();
    default:
      return names::copy_on_device.id();
  }
}

// A grid's size in threads and not in blocks, as OpenCL counts it.
std::uint32_t global_size(std::int64_t blocks, std::int64_t threads) {
  return static_cast<std::uint32_t>(std::min<std::int64_t>(blocks * threads, UINT32_MAX));
}

}  // namespace

void Activities::name_devices() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  const auto get_name = reinterpret_cast<decltype(&cuDeviceGetName)>(
      driver != nullptr ? dlsym(driver, "cuDeviceGetName") : nullptr);
  std::vector<NameId> names;
  std::map<std::string, std::size_t> same_name_counts;
  std::array<char, 256> name{};
  while (get_name != nullptr && get_name(name.data(), name.size() - 1,
                                         static_cast<CUdevice>(names.size())) == CUDA_SUCCESS) {
    names.push_back(device_name(name.data(), same_name_counts[name.data()]++));
  }
  const std::lock_guard lock(lock_);
  device_names_ = std::move(names);
}

const Queue& Activities::queue_of(std::uint32_t device, std::uint32_t stream) {
  if (clock_ == 0) {
    // CUPTI has put the times on the host's clock already, and doesn't say how well.
    clock_ = new_id();
    const std::uint64_t ns = abi::monotonic_ns();
    emit(abi::Priority::kPhase, now(),
         abi::ClockRecord{.ticks = ns, .host_ns = ns, .clock = clock_});
  }
  Queue& queue = queues_[{device, stream}];
  if (queue.id == 0) {
    const NameId name = device < device_names_.size()
                            ? device_names_[device]
                            : intern("CUDA device " + std::to_string(device));
    queue = announce_queue("CUDA stream " + std::to_string(stream), name, intern("CUDA"), clock_);
  }
  return queue;
}

NameId Activities::kernel_name(const char* mangled) {
  NameId& name = kernel_names_[mangled != nullptr ? mangled : ""];
  if (name != 0) return name;
  if (mangled == nullptr || *mangled == '\0') return name = intern("unnamed kernel");
  // The demangler would take a C function called "f" for the type float.
  char* plain = std::string_view(mangled).starts_with("_Z")
                    ? __cxxabiv1::__cxa_demangle(mangled, nullptr, nullptr, nullptr)
                    : nullptr;
  name = intern(plain != nullptr ? without_signature(plain) : mangled);
  std::free(plain);
  return name;
}

void Activities::write(const auto& record, Operation operation) {
  const Launch launch = launches_->find(record.correlationId);
  operation.origin = launch.origin;
  const DeviceTimes times{.begin = record.start, .end = record.end};
  if (times.begin == 0 || times.end == 0) {
    write_missing(launch.id, launch.origin.phase, never_finished.id());
  } else if (times.end < times.begin) {
    write_missing(launch.id, launch.origin.phase, reasons::bad_timestamps.id());
  } else {
    write_operation(queue_of(record.deviceId, record.streamId), operation, launch.id, times);
  }
}

void Activities::write(const CUpti_Activity& record) {
  const std::lock_guard lock(lock_);
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = reinterpret_cast<const KernelRecord&>(record);
    write(kernel, {.name = kernel_name(kernel.name),
                   .global_size = {global_size(kernel.gridX, kernel.blockX),
                                   global_size(kernel.gridY, kernel.blockY),
                                   global_size(kernel.gridZ, kernel.blockZ)},
                   .local_size = {global_size(1, kernel.blockX), global_size(1, kernel.blockY),
                                  global_size(1, kernel.blockZ)}});
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto& copy = reinterpret_cast<const CopyRecord&>(record);
    write(copy, {.name = copy_name(copy.copyKind), .is_copy = true, .bytes = copy.bytes});
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
    const auto& copy = reinterpret_cast<const PeerCopyRecord&>(record);
    write(copy, {.name = copy_between_devices.id(), .is_copy = true, .bytes = copy.bytes});
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    const auto& fill = reinterpret_cast<const FillRecord&>(record);
    write(fill, {.name = names::fill.id(), .is_copy = true, .bytes = fill.bytes});
  }
}

}  // namespace lmprof::probe::gpu::cuda
