// The layout of a session, which is the shared memory of one recording: a header, a table of names,
// and then the rings. Every recorded process maps the header and the names. Each thread that writes
// events also maps one ring.
#pragma once

#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "abi/missed_programs.h"
#include "abi/ring.h"

namespace lmprof::abi {

inline constexpr std::uint64_t kSessionMagic = 0x6e6f69737365736c;
inline constexpr std::uint32_t kSessionVersion = 11;

// All are multiples of any page size in use. Pages that nobody touches cost nothing.
inline constexpr std::size_t kHeaderBytes = std::size_t{512} << 10;
inline constexpr std::size_t kNameTableBytes = std::size_t{8} << 20;
inline constexpr std::size_t kRingBytes = std::size_t{16} << 20;
inline constexpr std::size_t kRingCount = 512;

inline constexpr std::size_t kFirstRingOffset = kHeaderBytes + kNameTableBytes;

// Where `ulimit -v` limits the address space, a ring's size is halved up to this many times, to
// leave room for the program.
inline constexpr std::uint32_t kMaxHalvings = 4;
constexpr std::size_t ring_bytes(std::uint32_t halvings) {
  return kRingBytes >> std::min(halvings, kMaxHalvings);
}
constexpr std::size_t ring_offset(std::size_t index, std::uint32_t halvings) {
  return kFirstRingOffset + index * ring_bytes(halvings);
}
// How often a ring must be halved for `rings` of them to fit within this process's `ulimit -v`.
inline std::uint32_t halvings_to_fit(std::size_t rings) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  std::uint32_t halvings = 0;
  while (halvings < kMaxHalvings && rings * ring_bytes(halvings) > limit.rlim_cur) ++halvings;
  return halvings;
}

// The inode that identifies this process's PID namespace. Zero if /proc doesn't show it.
inline std::uint64_t own_pid_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

// The name table only grows. A NameId is the offset of an entry in it: a 32-bit length, then the
// text, then a zero byte.
inline constexpr std::size_t kMaxNameBytes = 8192;

enum class Level : std::uint32_t { kOff, kPhase, kKernel };

// For `record --emit`: the API through which another profiler is also told of phases and ops.
enum class Emit : std::uint32_t { kNothing, kItt, kNvtx };

// Markers whose names match become phases. The pattern is a POSIX extended regular expression.
struct PhaseRule {
  std::array<char, 64> phase;  // empty in the rules that are not in use
  std::array<char, 1024> pattern;
  std::uint32_t tokens_group;  // the group that holds the number of tokens, or 0
};
inline constexpr std::size_t kMaxPhaseRules = 16;
inline constexpr std::size_t kMaxPatternGroups = 32;

// Why a marker, or its name, was not recorded.
enum class Dropped : std::uint32_t {
  kEndWithoutBegin,
  kNoName,
  kTooManyNames,
  kTooManyOps,
  kTooManyOpenPhases,
  kNotANumber,
  kOwnClock,
  kCount
};

struct SessionHeader {
  std::uint64_t magic;
  std::uint32_t version;
  std::uint64_t proof;          // see SessionKey
  std::uint64_t pid_namespace;  // the recorder's; 0 if every process is taken to share it
  std::uint32_t ring_halvings;  // for all rings; a process may halve its own further
  ClockSource clock;
  Ticks ticks_per_ms;        // roughly: for thresholds, never for measuring
  Level hooks;               // which hooks are installed
  std::atomic<Level> level;  // what the hooks record, from the next phase on
  // Counts the recorders that have taken the session over: see attachment.h. A thread starts each
  // recording with a ThreadRecord.
  std::atomic<std::uint32_t> recording;
  // Bounds the recorder's memory. When the recorder increments it, it forgets the graphs that were
  // not described during the generation that ended. So a probe describes a graph again in each
  // generation in which that graph runs. The same holds for an op that is described as passing.
  std::atomic<std::uint32_t> graph_generation;
  // For --level auto: if timing every op would cost more than this share of the time, ops are timed
  // on only some steps. With 0, they are timed on every step.
  std::atomic<float> ops_overhead;
  float stamp_ns;  // the cost of one stamp on this machine, for estimating that overhead
  // Set by --max-overhead. The overhead then counts for more than seeing each size of step.
  bool is_overhead_limited;
  // The recorder increments it to have the next step timed, since something was slow.
  std::atomic<std::uint32_t> steps_asked_for;
  // Runs with this many lanes have been leaving their barriers quickly, so most waits' ends need
  // not be timed. 0 if there are no such runs. See record/decode/barriers.h.
  std::atomic<std::uint32_t> quickly_waking_lanes;

  bool times_allocations;
  Emit emit;
  std::array<PhaseRule, kMaxPhaseRules> phase_rules;
  // The path of a folder for files that an engine writes for the probe, such as ONNX Runtime's
  // profiles. The probe makes the folder if it needs it, and the recorder removes it.
  std::array<char, 512> scratch_folder;

  std::atomic<std::uint32_t> processes;            // how many the probe was loaded into
  std::atomic<std::uint32_t> engine_processes;     // how many of those had an engine to hook
  std::atomic<std::uint32_t> matched_phase_rules;  // a bit for each rule that matched
  std::atomic<std::uint64_t> lost_names;
  std::atomic<std::uint64_t> lost_without_ring;
  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Dropped::kCount)> dropped_markers;

  alignas(128) std::atomic<Id> last_id;
  std::atomic<std::uint32_t> name_bytes;
  std::atomic<std::uint64_t> last_launch;

  std::array<RingControl, kRingCount> rings;

  MissedPrograms missed_programs;
};

static_assert(sizeof(SessionHeader) <= kHeaderBytes);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

}  // namespace lmprof::abi
