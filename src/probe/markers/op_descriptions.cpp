// Hashes each op to its identity, and remembers which identities the recorder has been told about.
#include "probe/markers/op_descriptions.h"

#include <array>
#include <atomic>
#include <utility>

#include "probe/runtime/hash.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::markers {
namespace {

// Attention's shapes change with every token, and each description costs the recorder memory.
constexpr std::uint32_t kMaxWithShapes = 1 << 16;
constexpr std::uint32_t kMaxInAll = 1 << 17;

std::array<std::atomic<std::uint64_t>, 2 * kMaxInAll> described;
std::atomic<std::uint32_t> described_count = 0;

// The ops that were described in a generation, each mixed with its number. If two share an entry,
// one is merely described again.
std::array<std::atomic<std::uint64_t>, 1 << 16> passing;

// The identity of the op at each position in the last phase. One decode runs the same ops as the
// one before, in the same order. This list is read in sequence, which avoids the cache miss of a
// lookup in `described`. Every op in it has been described.
std::array<std::atomic<std::uint64_t>, 1 << 14> by_place_in_phase;
thread_local constinit Id last_phase = 0;
thread_local constinit std::uint32_t ops_in_phase = 0;

std::uint64_t identity_of(const Op& op) {
  std::uint64_t hash = mix(1, std::uint64_t{op.name} << 32 | op.op);
  hash = mix(hash, std::uint64_t{op.node} << 32 | op.backend);
  hash = mix(hash, static_cast<std::uint32_t>(op.layer));
  for (const abi::OperandInfo& input : op.inputs) {
    hash = mix(hash, std::uint64_t{input.type} << 32 | input.rank);
    for (std::uint32_t axis = 0; axis < input.rank; ++axis) hash = mix(hash, input.dims[axis]);
  }
  return hash != 0 ? hash : 1;
}

// The entry of `described` that holds the identity, or else the free one where it would go.
std::atomic<std::uint64_t>& place_of(std::uint64_t identity) {
  for (std::uint64_t place = identity;; ++place) {
    std::atomic<std::uint64_t>& entry = described[place % described.size()];
    const std::uint64_t found = entry.load(std::memory_order_acquire);
    if (found == identity || found == 0) return entry;
  }
}

std::atomic<std::uint64_t>& next_place_in(Id phase) {
  if (std::exchange(last_phase, phase) != phase) ops_in_phase = 0;
  return by_place_in_phase[ops_in_phase++ % by_place_in_phase.size()];
}

bool write_description(const Op& op, std::uint64_t identity, bool is_passing) {
  abi::RingWriter* ring = thread_ring();
  const abi::OpDescriptionRecord record{
      identity,   op.name,  op.op,     op.node,
      op.backend, op.layer, op.device, op.ends_with_output && !op.inputs.empty(),
      is_passing};
  return ring != nullptr &&
         ring->write(abi::Priority::kKernel, now(), record, std::as_bytes(op.inputs));
}

std::uint64_t describe_within(std::uint32_t limit, const Op& op) {
  const std::uint64_t identity = identity_of(op);
  std::atomic<std::uint64_t>& entry = place_of(identity);
  if (entry.load(std::memory_order_acquire) == identity) [[likely]] {
    return identity;
  }
  if (described_count.load(std::memory_order_relaxed) >= limit ||
      !write_description(op, identity, false)) {
    return 0;
  }
  // Losing this race only describes the op again.
  if (std::uint64_t free = 0; entry.compare_exchange_strong(free, identity)) ++described_count;
  return identity;
}

[[gnu::noinline]] std::uint64_t look_up_or_describe(const Op& op) {
  std::uint64_t identity = describe_within(op.inputs.empty() ? kMaxInAll : kMaxWithShapes, op);
  if (identity != 0) [[likely]] {
    return identity;
  }
  if (!op.inputs.empty() && described_count.load(std::memory_order_relaxed) >= kMaxWithShapes) {
    static constinit std::atomic_flag noted;
    if (!noted.test_and_set())
      note("Ops had more than 65,536 different shapes. Later ones were timed without theirs.");
    Op without_shapes = op;
    without_shapes.inputs = {};
    identity = describe_within(kMaxInAll, without_shapes);
  }
  if (identity != 0) return identity;
  if (abi::RingWriter* ring = thread_ring(); ring == nullptr) {
    session().lost_without_ring.fetch_add(1, std::memory_order_relaxed);
  } else if (described_count.load(std::memory_order_relaxed) >= kMaxInAll) {
    count_dropped(abi::Dropped::kTooManyOps);
  } else {
    ring->count_lost_kernels(1);
  }
  return 0;
}

}  // namespace

void forget_op_descriptions() {
  if (described_count.exchange(0) == 0) return;
  for (std::atomic<std::uint64_t>& entry : described) entry.store(0, std::memory_order_relaxed);
  for (std::atomic<std::uint64_t>& entry : by_place_in_phase)
    entry.store(0, std::memory_order_relaxed);
}

std::uint64_t describe_once(const Op& op, Id phase) {
  std::atomic<std::uint64_t>& before = next_place_in(phase);
  const std::uint64_t identity = identity_of(op);
  if (before.load(std::memory_order_acquire) == identity) return identity;
  const std::uint64_t described_as = look_up_or_describe(op);
  before.store(described_as, std::memory_order_release);
  return described_as;
}

// A new recorder starts a new generation, so nothing here needs to be cleared for it.
std::uint64_t describe_in_generation(const Op& op, Id phase) {
  std::atomic<std::uint64_t>& before = next_place_in(phase);
  const std::uint64_t identity = identity_of(op);
  const std::uint64_t key = mix(identity, op_generation());
  if (before.load(std::memory_order_acquire) == key) return identity;
  std::atomic<std::uint64_t>& entry = passing[identity % passing.size()];
  if (entry.load(std::memory_order_acquire) != key && !write_description(op, identity, true)) {
    count_lost_kernels(1);
    return 0;
  }
  entry.store(key, std::memory_order_release);
  before.store(key, std::memory_order_release);
  return identity;
}

std::uint32_t op_generation() { return session().graph_generation.load(std::memory_order_relaxed); }

}  // namespace lmprof::probe::markers
