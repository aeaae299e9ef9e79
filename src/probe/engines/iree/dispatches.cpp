// Times each of IREE's CPU dispatches, by counting its workgroups down as they finish on any
// thread.
#include "probe/engines/iree/dispatches.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "probe/markers/op_descriptions.h"
#include "probe/runtime/atomics.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::iree {
namespace {

constinit StaticName lost_count{"lmprof lost count of the workgroups of IREE's dispatches"};

// A dispatch with workgroups still to finish, on any of the runtime's threads.
struct alignas(64) Running {
  std::atomic<std::uint64_t> key;  // 0 if the entry is free
  std::atomic<std::uint64_t> workgroups_left;
  Ticks begin;
};

struct Bucket {
  std::atomic_flag is_being_added_to;
  std::array<Running, 15> places;
};

constinit std::array<Bucket, 64> buckets{};
std::atomic<bool> has_lost_count = false;

// Identifies a dispatch by its kernel and arguments, since the runtime gives it no id. Two
// dispatches that agree in both would overwrite each other's results, so they never run at once.
std::uint64_t key_of(const Kernel* kernel, const DispatchState& dispatch) {
  std::uint64_t key = mix(1, reinterpret_cast<std::uintptr_t>(kernel));
  for (const void* binding : std::span(dispatch.bindings, dispatch.binding_count))
    key = mix(key, reinterpret_cast<std::uintptr_t>(binding));
  for (const std::uint32_t constant : std::span(dispatch.constants, dispatch.constant_count))
    key = mix(key, constant);
  return key | 1;
}

Running* find(Bucket& bucket, std::uint64_t key) {
  for (Running& place : bucket.places) {
    if (place.key.load(std::memory_order_acquire) == key) return &place;
  }
  return nullptr;
}

// Finds the entry of a running dispatch, or adds it for the first workgroup. Null if there is no
// room.
Running* join(std::uint64_t key, std::uint64_t workgroups) {
  Bucket& bucket = buckets[(key >> 32) % buckets.size()];
  if (Running* running = find(bucket, key)) return running;
  // Threads that start the same dispatch at once must end up with the same entry.
  const SpinLock lock(bucket.is_being_added_to);
  Running* running = find(bucket, key);
  if (running == nullptr) {
    running = find(bucket, 0);
    if (running != nullptr) {
      running->begin = now();
      running->workgroups_left.store(workgroups, std::memory_order_relaxed);
      running->key.store(key, std::memory_order_release);
    }
  }
  return running;
}

void write_dispatch(Kernel& kernel, Ticks begin) {
  const Ticks end = now();
  if (level() != Level::kKernel) return;
  const Id phase = place_dispatch(kernel.users, begin, end);
  if (kernel.identity != 0) {
    emit(abi::Priority::kKernel, end,
         abi::OpRecord{.begin = begin, .identity = kernel.identity, .phase = phase});
  } else if (abi::RingWriter* ring = thread_ring()) {
    ring->count_lost_kernels(1);
  }
}

// Stops timing dispatches for good. Otherwise the leftover workgroup count of a dispatch that
// didn't finish would be taken for part of a later one.
[[gnu::cold]] void stop_counting() {
  has_lost_count = true;
  report_unseen_dispatches(lost_count.id());
}

// The op in a kernel's name, such as "matmul_like" in
// "decode_bs4$async_dispatch_7_matmul_like_4x256x256_f32".
std::string_view op_in(std::string_view name) {
  constexpr std::string_view kBeforeNumber = "_dispatch_";
  const std::size_t number = name.find(kBeforeNumber);
  if (number == std::string_view::npos) return name;
  const std::size_t gap = name.find('_', number + kBeforeNumber.size());
  if (gap == std::string_view::npos) return name;
  std::string_view op = name;
  op.remove_prefix(gap + 1);
  constexpr std::string_view kWithDigit = "mmt4d";
  const std::size_t word = op.find(kWithDigit);
  const std::size_t from = word != std::string_view::npos ? word + kWithDigit.size() : 0;
  op = {op.data(), std::min(op.size(), op.find_first_of("0123456789D", from))};
  // Unless the name ends here, a shape or a type has begun.
  if (op.end() != name.end()) op = {op.data(), std::min(op.size(), op.rfind('_'))};
  return op.empty() ? name : op;
}

}  // namespace

std::uint64_t describe_kernel(const char* name) {
  return markers::describe_once(
      {.name = intern(name), .op = intern(op_in(name)), .backend = intern("IREE")}, 0);
}

int run_workgroup(const void* environment, const DispatchState* dispatch, const void* workgroup,
                  Kernel* kernel) {
  if (has_lost_count.load(std::memory_order_relaxed))
    return kernel->real(environment, dispatch, workgroup);
  const std::uint64_t workgroups =
      std::uint64_t{dispatch->workgroups_x} * dispatch->workgroups_y * dispatch->workgroups_z;
  if (workgroups == 1) {
    const Ticks begin = now();
    const int status = kernel->real(environment, dispatch, workgroup);
    write_dispatch(*kernel, begin);
    return status;
  }
  Running* running = join(key_of(kernel, *dispatch), workgroups);
  const int status = kernel->real(environment, dispatch, workgroup);
  if (running == nullptr || status != 0) {
    stop_counting();
  } else if (running->workgroups_left.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    const Ticks begin = running->begin;
    running->key.store(0, std::memory_order_release);
    write_dispatch(*kernel, begin);
  }
  return status;
}

}  // namespace lmprof::probe::iree
