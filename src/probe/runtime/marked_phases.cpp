// Keeps the phases that the program marks itself in a shared table, so that any thread can end
// them.
#include "probe/runtime/marked_phases.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "probe/runtime/phases.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

struct ThreadMarks {
  std::array<MarkedPhase, 16> open;  // innermost last; some may have ended since
  std::uint32_t count;
  std::int32_t sequence;  // counts from 1; 0 until the thread needs one
};

struct Slot {
  std::atomic<Id> id;  // 0 while the slot is free
  std::atomic<NameId> name;
  std::atomic<bool> is_rest;
  Ticks begin;
  std::int32_t sequence;
};

constexpr Id kBeingFilled = ~Id{0};

constinit std::array<Slot, 1024> slots{};
std::atomic<bool> slots_were_used = false;
std::atomic<Id> latest = 0;
std::atomic<Id> process_context = 0;
std::atomic<std::int32_t> last_sequence = 0;
thread_local constinit ThreadMarks thread_marks{};

bool is_open(MarkedPhase phase) {
  return slots[phase.slot].id.load(std::memory_order_relaxed) == phase.id;
}

// Compares the text and not the id, since one text may have several ids.
bool evaluates(NameId name) { return text_of(name) == "prefill" || text_of(name) == "decode"; }

abi::PhaseBeginRecord describe(NameId name, Ticks begin) {
  return {.time = begin,
          .name = name,
          .detail = evaluates(name) ? kernel_detail() : abi::PhaseDetail::kHostOnly,
          .encloses = 1};
}

// Whether a marked phase counts as a step of --level auto. That is for a program's own loop around
// PyTorch, whose ops are costly to time. It is off once a GPU is used, since a phase whose ops are
// not timed would end before its work does.
bool is_a_step(NameId name) {
  return has_switch() && evaluates(name) && session().last_launch.load() == 0 &&
         engine_phase() == 0;
}

Slot* claim_slot() {
  slots_were_used.store(true, std::memory_order_relaxed);
  for (Slot& slot : slots) {
    Id free = 0;
    if (slot.id.load(std::memory_order_relaxed) == 0 &&
        slot.id.compare_exchange_strong(free, kBeingFilled, std::memory_order_acquire)) {
      return &slot;
    }
  }
  return nullptr;
}

bool has_sequence(NameId name) { return evaluates(name) || text_of(name) == "sampling"; }

// Marks open phases as "rest", so that they don't count the same tokens as an inner phase: those of
// the same name, or all of them.
void mark_outer_phases(NameId inner, bool all_of_them) {
  for (const MarkedPhase outer : std::span(thread_marks.open.data(), thread_marks.count)) {
    Slot& slot = slots[outer.slot];
    if (is_open(outer) &&
        (all_of_them || text_of(slot.name.load(std::memory_order_relaxed)) == text_of(inner))) {
      slot.is_rest.store(true, std::memory_order_relaxed);
    }
  }
}

void remember(MarkedPhase phase) {
  auto& open = thread_marks.open;
  auto* end = std::remove_if(open.data(), open.data() + thread_marks.count,
                             [](MarkedPhase outer) { return !is_open(outer); });
  if (end == open.data() + open.size()) end = std::copy(open.data() + 1, end, open.data());
  *end++ = phase;
  thread_marks.count = static_cast<std::uint32_t>(end - open.data());
}

// All tokens that one thread marks are assumed to be of one sequence.
std::int32_t thread_sequence() {
  if (thread_marks.sequence == 0) thread_marks.sequence = last_sequence.fetch_add(1) + 1;
  return thread_marks.sequence - 1;
}

// Renames a phase to "<name>-rest". The phases inside it have the tokens and the evaluations, which
// must not count twice.
void rename_to_rest(abi::PhaseBeginRecord begin, Ticks time) {
  std::array<char, 256> name{};
  std::snprintf(name.data(), name.size(), "%.240s-rest", text_of(begin.name).data());
  // A program may make up names without end, and engines need the other half of the table.
  const bool has_room = session().name_bytes.load() <= abi::kNameTableBytes / 2;
  begin.name = intern(has_room ? name.data() : "(other)-rest");
  begin.detail = abi::PhaseDetail::kHostOnly;
  emit(abi::Priority::kClosing, time, begin);
}

void add_sequence(abi::PhaseBeginRecord begin, Ticks time, std::int32_t sequence,
                  std::uint32_t tokens) {
  Id none = 0;
  if (process_context.load() == 0) process_context.compare_exchange_strong(none, new_id());
  begin.context = process_context.load();
  const abi::SequenceTokens part{sequence, -1, tokens, begin.name};
  const bool is_one_sequence = tokens == 1 || (tokens > 1 && evaluates(begin.name));
  emit(abi::Priority::kClosing, time, begin,
       std::as_bytes(std::span(&part, is_one_sequence ? 1 : 0)));
}

}  // namespace

MarkedPhase begin_marked_phase(NameId name, Ticks time) {
  Slot* slot = claim_slot();
  if (slot == nullptr) {
    count_dropped(abi::Dropped::kTooManyOpenPhases);
    return {};
  }
  if (is_a_step(name)) begin_step(0, text_of(name) == "decode" ? 1 : 0);
  const MarkedPhase phase{write_phase_begin(describe(name, time), {}),
                          static_cast<std::uint16_t>(slot - slots.data())};
  slot->name.store(name, std::memory_order_relaxed);
  slot->is_rest.store(false, std::memory_order_relaxed);
  slot->begin = time;
  slot->sequence = has_sequence(name) ? thread_sequence() : 0;
  slot->id.store(phase.id, std::memory_order_release);
  if (phase.id == 0) return {};
  mark_outer_phases(name, false);
  remember(phase);
  latest.store(phase.id, std::memory_order_relaxed);
  return phase;
}

[[gnu::noinline]] void end_marked_phase(MarkedPhase phase, Ticks time, std::uint32_t tokens,
                                        bool failed) {
  if (phase.slot >= slots.size() || !is_open(phase)) return;
  const Slot& slot = slots[phase.slot];
  abi::PhaseBeginRecord begin = describe(slot.name.load(std::memory_order_relaxed), slot.begin);
  begin.phase = phase.id;
  const bool is_rest = slot.is_rest.load(std::memory_order_relaxed);
  end_deferred_phase();
  if (is_rest) {
    rename_to_rest(begin, time);
  } else if (has_sequence(begin.name)) {
    add_sequence(begin, time, slot.sequence, failed ? 0 : tokens);
  }
  end_phase({.time = time,
             .phase = phase.id,
             .tokens = is_rest ? 0 : tokens,
             .calls = 1,
             .failed = failed ? 1U : 0U});
  if (has_switch() && evaluates(begin.name) && engine_phase() == 0) end_step();
  abandon_marked_phase(phase);
}

void abandon_marked_phase(MarkedPhase phase) {
  Id id = phase.id;
  slots[phase.slot].id.compare_exchange_strong(id, 0, std::memory_order_release);
  id = phase.id;
  latest.compare_exchange_strong(id, marked_phase(), std::memory_order_relaxed);
}

void tell_marked_phases(NameId engine_phase, bool has_tokens) {
  if (thread_marks.count == 0) return;
  mark_outer_phases(engine_phase, has_tokens || has_sequence(engine_phase));
}

Id marked_phase() {
  for (std::uint32_t& count = thread_marks.count; count > 0; --count) {
    if (is_open(thread_marks.open[count - 1])) return thread_marks.open[count - 1].id;
  }
  return 0;
}

Id latest_marked_phase() { return latest.load(std::memory_order_relaxed); }

void begin_marker_epoch() {
  marker_epoch.fetch_add(1, std::memory_order_relaxed);
  // This runs in the child of every fork, which should not pay for pages that nobody used.
  if (!slots_were_used.exchange(false)) return;
  for (Slot& slot : slots) slot.id.store(0, std::memory_order_relaxed);
  latest.store(0);
  process_context.store(0);
}

}  // namespace lmprof::probe
