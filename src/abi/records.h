// The records that the probe writes into a ring, and that the recorder turns into the trace's
// events. Probe and recorder come from one build, so these layouts may change freely, together with
// kSessionVersion. Only the trace file's format is stable.
#pragma once

#include <array>
#include <cstdint>

#include "abi/clock.h"

namespace lmprof::abi {

// Zero means "none" in each of these.
using NameId = std::uint32_t;  // a place in the session's name table
using Id = std::uint32_t;      // a process, context, phase, queue or clock; unique in the session

enum class RecordKind : std::uint8_t {
  kThread = 1,
  kProperty,
  kNote,
  kPhaseBegin,
  kPhaseEnd,
  kGraph,
  kLaneBegin,
  kLaneEnd,
  kSpan,
  kKernel,
  kTransfer,
  kCounter,
  kSequenceChange,
  kQueue,
  kClock,
  kLaunch,
  kMissing,
  kFusedGroups,
  kThreadName,
  kOpDescription,
  kOp,
  kLateOp,
  kCost,
  kExperts,
};

// Says which thread writes the records that follow. A ring passes to another thread when its owner
// exits.
struct alignas(8) ThreadRecord {
  static constexpr auto kKind = RecordKind::kThread;
  std::int32_t pid;
  std::int32_t tid;
  NameId process_name;
  NameId thread_name;
};

// The name that the program gave to a thread of the writing process.
struct alignas(8) ThreadNameRecord {
  static constexpr auto kKind = RecordKind::kThreadName;
  std::int32_t tid;
  NameId name;
};

struct PropertyRecord {
  static constexpr auto kKind = RecordKind::kProperty;
  Id context;
  NameId key;
  std::int64_t number;
  NameId text;  // 0 if the value is `number`
};

struct alignas(8) NoteRecord {
  static constexpr auto kKind = RecordKind::kNote;
  NameId text;
  std::uint32_t missed;  // as in trace::Note
};

// These three have the values of their namesakes in trace/events.h, which explains them.
enum class Input : std::uint32_t {
  kUnknown,
  kGiven,
  kGivenAfterRead,
  kSampled,
  kSampledElsewhere,
  kEmbeddings,
  kSpecialTokens,
  kUnderWay,
};
enum class Purpose : std::uint8_t { kUnstated, kPrompt, kStep, kWarmup, kEncoder };
enum class Role : std::uint8_t { kNone, kHelps, kDrafts };

inline constexpr std::int32_t kNotKnown = -1;

// The tokens of a phase that belong to one sequence. `sequence`, `depth` and `outputs` may be
// kNotKnown.
struct alignas(8) SequenceTokens {
  std::int32_t sequence;
  std::int32_t depth;  // the position of its first token
  std::uint32_t tokens;
  NameId phase;            // 0 in an engine's batch, or if the token may not have been made
  std::uint32_t repeated;  // of its tokens, those that an earlier prompt had in the same places
  Input input;
  std::int32_t outputs;
  std::uint32_t seen_before;  // of its tokens, those that an earlier prompt had in any place
  std::uint32_t servers_id;   // as in trace::SequenceTokens
};

struct alignas(8) SequenceChangeRecord {
  enum class Kind : std::uint32_t { kRemoved, kCut, kCopied, kShifted, kTextEnded, kFreed };
  static constexpr auto kKind = RecordKind::kSequenceChange;
  Id context;
  Kind kind;  // as in trace::SequenceChange, and so are the next two
  std::int32_t sequence;
  std::int32_t number;
};

enum class PhaseDetail : std::uint32_t {
  kHostOnly,  // runs no kernels
  kKernels,   // runs kernels, and they are being recorded
  kKernelsLeftOut,
  kKernelsFollow,  // its kernels are written after its end, or else were not observed
};

// Followed by a SequenceTokens for each sequence. The record may be written again for a phase that
// is still open, to add what has become known since.
struct PhaseBeginRecord {
  static constexpr auto kKind = RecordKind::kPhaseBegin;
  Ticks time;
  Id phase;
  Id context;
  NameId name;
  PhaseDetail detail;
  std::uint8_t encloses;  // as in trace::PhaseBegin, and so are the rest
  std::uint8_t untouched;
  Purpose purpose;
  Role role;
  Id serves;
};

struct PhaseEndRecord {
  static constexpr auto kKind = RecordKind::kPhaseEnd;
  Ticks time;
  Ticks paused;  // time between begin and end that is not this phase's
  Id phase;
  std::uint32_t tokens;
  std::uint32_t calls;
  std::uint32_t failed;
  std::uint32_t tokens_unknown;
  std::uint32_t padding;  // as in trace::PhaseEnd
};

struct TensorInfo {
  NameId type;
  std::array<std::uint32_t, 4> dims;
};

struct alignas(8) NodeInfo {
  std::uint32_t index;  // the number that stamps give this node
  NameId name;
  NameId op;
  NameId step;
  NameId weight;
  std::int32_t layer;  // -1 if unknown
  TensorInfo output;
  std::array<TensorInfo, 3> inputs;
};

// Followed by a NodeInfo for each node that does work, in order.
struct GraphRecord {
  static constexpr auto kKind = RecordKind::kGraph;
  std::uint64_t graph;  // a hash of the content
  NameId backend;
};

// The experts that one token chose, for one of a layer's multiplications.
struct ExpertsRecord {
  static constexpr auto kKind = RecordKind::kExperts;
  std::uint64_t expert_bytes;
  Id phase;
  std::int32_t layer;
  std::uint16_t experts;
  std::uint16_t chosen_count;
  std::array<std::uint16_t, 16> chosen;
};

// A lane is one thread's share of one run of a graph. Stamps follow (see ring.h). Lane 0 belongs to
// the thread that started the run, and defines the kernels' wall time.
struct LaneBeginRecord {
  static constexpr auto kKind = RecordKind::kLaneBegin;
  std::uint64_t graph;
  Ticks setup;  // what the probe spent on recognising or describing the graph
  Id phase;
  std::uint32_t lane;
  std::uint32_t lanes;  // threads in the run; 0 if others take part that the probe can't see
  std::uint32_t run;    // the same in all lanes of a run, and not in other runs of the phase
};

// Ends lane 0. A worker thread can't tell that the run is over, so its lane ends at its next record
// instead.
struct LaneEndRecord {
  static constexpr auto kKind = RecordKind::kLaneEnd;
  Ticks time;
  std::uint32_t cut;  // the run failed or the ring filled: the last node has no known end
};

// Says which nodes of a described graph a GPU back end fused into one dispatch. Followed by the
// 32-bit index of each group's first node, or by nothing if the groups could not be worked out.
struct FusedGroupsRecord {
  static constexpr auto kKind = RecordKind::kFusedGroups;
  std::uint64_t graph;
};

// As trace::SpanKind.
enum class SpanKind : std::uint32_t {
  kStep,
  kMarker,
  kUnobserved,
  kDeviceWait,
  kBuild,
  kResultUnclaimed
};

struct SpanRecord {
  static constexpr auto kKind = RecordKind::kSpan;
  Ticks begin;
  Ticks end;
  Id phase;
  NameId name;
  SpanKind kind;
  NameId domain;
  std::uint32_t floats;  // as in trace::Span
};

struct alignas(8) OperandInfo {
  NameId type;
  std::uint32_t rank;
  std::array<std::uint32_t, 6> dims;  // innermost first
};

// Written once for each kind of op that is run by itself, outside any graph. Followed by an
// OperandInfo for each input, and perhaps one for the output.
struct OpDescriptionRecord {
  static constexpr auto kKind = RecordKind::kOpDescription;
  std::uint64_t identity;  // a hash of the content
  NameId name;
  NameId op;
  NameId node;
  NameId backend;
  std::int32_t layer;              // -1 if unknown
  NameId device;                   // 0 for the CPU
  std::uint32_t ends_with_output;  // the last operand is no input
  std::uint32_t is_passing;        // it lasts only as a graph does: see graph_generation
};

// One run of a described op, on the writing thread.
struct OpRecord {
  static constexpr auto kKind = RecordKind::kOp;
  Ticks begin;  // the op ends at the time in the record's header
  Ticks inner;  // spent in the ops that it called
  std::uint64_t identity;
  Id phase;
};

// An op that is written some time after it ended. The record is ordered by the time of writing, so
// it comes after the op's description, whichever thread wrote that.
struct LateOpRecord {
  static constexpr auto kKind = RecordKind::kLateOp;
  OpRecord op;
  Ticks end;
};

// Time that the writing thread spent for lmprof, beyond that of writing records.
struct CostRecord {
  static constexpr auto kKind = RecordKind::kCost;
  Ticks ticks;
};

// A kernel that has its own begin and end, such as one on a GPU. The nodes of a CPU graph are timed
// by stamps instead.
struct KernelRecord {
  static constexpr auto kKind = RecordKind::kKernel;
  Ticks begin;  // on the queue's clock, as are the next three
  Ticks end;
  Ticks queued;
  Ticks submitted;
  std::uint64_t launch;
  // If set, this is the hash of a graph, and the kernel runs the group of nodes that starts at
  // `node`. Or it is the identity of a described op, which the kernel runs.
  std::uint64_t graph;
  std::uint32_t node;
  NameId step;
  Id queue;  // 0 if the kernel ran on the writing thread
  Id phase;
  NameId name;
  NameId device;
  NameId backend;
  std::uint32_t opaque;  // stands for any number of kernels that could not be told apart
  std::array<std::uint32_t, 3> global_size;
  std::array<std::uint32_t, 3> local_size;
};

struct TransferRecord {
  static constexpr auto kKind = RecordKind::kTransfer;
  Ticks begin;
  Ticks end;
  std::uint64_t bytes;
  std::uint64_t launch;
  Id queue;
  Id phase;
  NameId name;
};

struct CounterRecord {
  static constexpr auto kKind = RecordKind::kCounter;
  Ticks time;
  double value;
  NameId name;
  NameId unit;
  NameId subject;              // 0 for the writing thread
  std::uint32_t counts_ticks;  // if set, `value` is in ticks, which the recorder turns into ms
};

struct alignas(8) QueueRecord {
  static constexpr auto kKind = RecordKind::kQueue;
  Id queue;
  Id clock;  // counts the device's nanoseconds
  NameId name;
  NameId device;
};

// A device's clock read `ticks` when CLOCK_MONOTONIC read `host_ns`, give or take `error_ns`.
struct ClockRecord {
  static constexpr auto kKind = RecordKind::kClock;
  Ticks ticks;
  std::uint64_t host_ns;
  std::uint64_t error_ns;  // 0 if unknown
  Id clock;
};

// The host call that queued device work.
struct LaunchRecord {
  static constexpr auto kKind = RecordKind::kLaunch;
  Ticks begin;
  Ticks end;
  std::uint64_t launch;
  Id phase;
  NameId name;
  std::uint32_t operations;  // kernels and copies that will follow from it, at least
};

// Device work whose times can't be had.
struct MissingRecord {
  static constexpr auto kKind = RecordKind::kMissing;
  std::uint64_t launch;  // 0 if the work never reached the device
  Id phase;
  NameId reason;
  std::uint32_t operations;
};

}  // namespace lmprof::abi
