// Claims one of the session's rings for each thread on its first write, and reuses the rings of
// threads that have exited.
#include "probe/runtime/thread_ring.h"

#include <pthread.h>
#include <unistd.h>

#include <array>

#include "probe/runtime/atomics.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/marked_phases.h"
#include "probe/runtime/own_memory.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/system.h"

namespace lmprof::probe {
namespace {

enum class State { kNotOurs, kIdle, kInUse };

// A process keeps the rings of threads that have exited, because an engine may start new threads
// for every token.
struct alignas(128) ProcessRing {
  abi::RingWriter writer;
  void* memory = nullptr;
  std::size_t bytes = 0;
  std::atomic<State> state = State::kNotOurs;
};

struct ThreadWriter {
  abi::RingWriter* writer;
  std::uint32_t recording;  // the one in which the thread has introduced itself
  bool refused;
};

std::array<ProcessRing, abi::kRingCount> rings;
std::atomic<std::size_t> rings_in_use_below = 0;
std::atomic<Id> process_id = 0;
// Cached, and not asked of getpid(). The child of a vfork shares this memory, so a ring that it
// claims must have its parent's id: its own is soon dead.
pid_t own_pid = 0;
pthread_key_t exit_key;
thread_local constinit ThreadWriter thread_writer{};

Id this_process() {
  Id id = process_id.load();
  if (id == 0) process_id.compare_exchange_strong(id, new_id());
  return process_id.load();
}

ProcessRing* take_idle_ring() {
  for (ProcessRing& ring : std::span(rings.data(), rings_in_use_below.load())) {
    State idle = State::kIdle;
    if (ring.state.compare_exchange_strong(idle, State::kInUse)) return &ring;
  }
  return nullptr;
}

ProcessRing* claim_new_ring() {
  // Under `ulimit -v`, a ring takes at most 1/256 of the limit, so that a few dozen threads take
  // about a tenth.
  const std::uint32_t halvings = std::max(session().ring_halvings, abi::halvings_to_fit(256));
  const std::size_t bytes = abi::ring_bytes(halvings);
  for (std::size_t index = 0; index < abi::kRingCount; ++index) {
    abi::RingControl& control = session().rings[index];
    Id free = 0;
    if (!control.owner.compare_exchange_strong(free, this_process())) continue;
    void* memory = map_session_ring(index, bytes);
    if (memory == nullptr) {
      control.owner.store(0);
      return nullptr;
    }
    const std::uint64_t recorders = session().pid_namespace;
    control.halvings = static_cast<std::uint8_t>(halvings);
    control.may_be_in_container = recorders != 0 && recorders != abi::own_pid_namespace() ? 1 : 0;
    control.pid.store(own_pid);
    ProcessRing& ring = rings[index];
    ring.memory = memory;
    ring.bytes = bytes;
    ring.writer =
        abi::RingWriter(control, {static_cast<abi::Word*>(memory), bytes / sizeof(abi::Word)});
    ring.state.store(State::kInUse);
    raise_to(rings_in_use_below, index + 1);
    return &ring;
  }
  return nullptr;
}

bool introduce_thread(abi::RingWriter& writer) {
  const abi::ThreadRecord record{.pid = own_pid,
                                 .tid = thread_id(),
                                 .process_name = intern(program_name()),
                                 .thread_name = intern(thread_name().data())};
  const std::uint32_t recording = session().recording;
  if (!writer.write(abi::Priority::kClosing, now(), record)) return false;
  thread_writer.recording = recording;
  return true;
}

[[gnu::noinline]] abi::RingWriter* introduce_again(abi::RingWriter& writer) {
  const KeepErrno keep_errno;
  return introduce_thread(writer) ? &writer : nullptr;
}

[[gnu::noinline]] abi::RingWriter* claim_ring() {
  const KeepErrno keep_errno;
  thread_writer.refused = true;  // so that a signal handler can't claim one meanwhile
  ProcessRing* ring = take_idle_ring();
  if (ring == nullptr) ring = claim_new_ring();
  if (ring != nullptr && !introduce_thread(ring->writer)) {
    ring->state.store(State::kIdle);
    thread_writer.refused = false;
    return nullptr;
  }
  thread_writer.writer = ring != nullptr ? &ring->writer : nullptr;
  thread_writer.refused = ring == nullptr;
  pthread_setspecific(exit_key, ring);
  return thread_writer.writer;
}

void on_thread_exit(void* ring) {
  end_phases_of_thread();
  thread_writer = {};
  auto* own = static_cast<ProcessRing*>(ring);
  // A jump out of a signal handler may have left half a record, which no thread should finish.
  if (!own->writer.is_writing()) own->state.store(State::kIdle);
}

// A writer whose records go nowhere. After a fork, a hook may still hold a pointer to its ring's
// writer, whose memory is unmapped.
abi::RingWriter writer_to_nowhere() {
  static constinit abi::RingControl control{};
  static constinit std::array<abi::Word, abi::kBlocks> words{};
  return {control, words};
}

// The parent's threads still write to the inherited rings, so the child must claim its own.
void after_fork_in_child() {
  const KeepErrno keep_errno;
  for (ProcessRing& ring : std::span(rings.data(), rings_in_use_below.load())) {
    if (ring.state.exchange(State::kNotOurs) != State::kNotOurs) {
      unmap_own_memory(ring.memory, ring.bytes);
      ring.writer = writer_to_nowhere();
    }
  }
  process_id.store(0);
  own_pid = getpid();
  thread_writer = {};
  pthread_setspecific(exit_key, nullptr);
  forget_phases();
  begin_marker_epoch();
}

}  // namespace

bool start_thread_rings() {
  own_pid = getpid();
  return pthread_key_create(&exit_key, on_thread_exit) == 0 &&
         pthread_atfork(nullptr, nullptr, after_fork_in_child) == 0;
}

[[gnu::hot]] abi::RingWriter* thread_ring() {
  if (abi::RingWriter* writer = thread_writer.writer) [[likely]] {
    if (writer->is_writing()) return nullptr;
    return thread_writer.recording == session().recording.load(std::memory_order_acquire)
               ? writer
               : introduce_again(*writer);
  }
  return thread_writer.refused ? nullptr : claim_ring();
}

}  // namespace lmprof::probe
