// The events and definitions that a trace holds. docs/internals/trace-format.md specifies them.
//
// `fields` lists what is stored, in order. Stored traces must stay readable: add fields only at the
// end, with a default that means "unknown", and never reuse a record number.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

namespace lmprof::trace {

// References to definitions. Zero means none, as it does for the plain ids below.
enum class StringId : std::uint32_t {};
enum class TrackId : std::uint32_t {};
enum class KernelId : std::uint32_t {};
enum class GraphId : std::uint32_t {};

using ClockId = std::uint32_t;  // clock 0 counts nanoseconds since the recording began
using ContextId = std::uint64_t;
using PhaseId = std::uint64_t;
using LaunchId = std::uint64_t;
using Ticks = std::uint64_t;  // on the clock of the event's track

#define LMPROF_FIELDS(Type, ...)                        \
  auto fields() { return std::tie(__VA_ARGS__); }       \
  auto fields() const { return std::tie(__VA_ARGS__); } \
  bool operator==(const Type&) const = default;

// Definitions

enum class TrackKind : std::uint32_t { kThread, kQueue, kSensor };

struct Track {
  TrackKind kind{};
  ClockId clock = 0;
  std::int32_t pid = 0;
  std::int64_t tid = 0;  // for a queue, a number that tells it from others of the same name
  StringId process_name{};
  StringId name{};
  StringId device{};  // set for a queue, whose clock counts that device's nanoseconds
  LMPROF_FIELDS(Track, kind, clock, pid, tid, process_name, name, device)
};

struct Tensor {
  StringId type{};
  std::vector<std::uint64_t> dims;  // innermost first
  LMPROF_FIELDS(Tensor, type, dims)
};

struct Kernel {
  StringId name{};
  StringId op{};
  std::int32_t layer = -1;
  StringId device{};
  StringId backend{};
  StringId step{};      // the finer step of its phase that this kernel is, such as "embedding"
  bool opaque = false;  // stands for any number of kernels that could not be told apart
  Tensor output;
  std::vector<Tensor> inputs;
  std::vector<std::uint64_t> global_size;
  std::vector<std::uint64_t> local_size;
  StringId node{};    // the graph node or the module that it works for
  StringId weight{};  // the name of the weight that it reads, without the layer
  LMPROF_FIELDS(Kernel, name, op, layer, device, backend, step, opaque, output, inputs, global_size,
                local_size, node, weight)
};

struct Graph {
  std::vector<KernelId> kernels;  // in the order they run; 0 for a gap between kernels
  LMPROF_FIELDS(Graph, kernels)
};

// Events

struct RecordingBegin {
  static constexpr std::uint32_t kRecord = 16;
  std::int64_t unix_ns = 0;
  std::uint64_t monotonic_ns = 0;
  std::vector<StringId> command;
  LMPROF_FIELDS(RecordingBegin, unix_ns, monotonic_ns, command)
};

struct RecordingEnd {
  static constexpr std::uint32_t kRecord = 17;
  std::uint64_t host_ns = 0;
  std::int32_t exit_code = 0;
  std::int32_t signal = 0;  // the signal that killed the command, if any
  LMPROF_FIELDS(RecordingEnd, host_ns, exit_code, signal)
};

// Comes before the events whose times it converts.
struct ClockSnapshot {
  static constexpr std::uint32_t kRecord = 18;
  ClockId clock = 0;
  Ticks ticks = 0;
  std::int64_t host_ns = 0;
  std::uint64_t error_ns = 0;  // 0 if unknown
  LMPROF_FIELDS(ClockSnapshot, clock, ticks, host_ns, error_ns)
};

// A fact about one context, or about the whole recording if `context` is 0. Keys read "group.name".
struct Property {
  static constexpr std::uint32_t kRecord = 19;
  ContextId context = 0;
  StringId key{};
  StringId text{};  // 0 if the value is `number`
  std::int64_t number = 0;
  LMPROF_FIELDS(Property, context, key, text, number)
};

// What the reader of a report must know about the recording.
struct Note {
  static constexpr std::uint32_t kRecord = 20;
  StringId text{};
  bool missed = false;  // the text says what could not be observed, and why
  LMPROF_FIELDS(Note, text, missed)
};

struct Loss {
  static constexpr std::uint32_t kRecord = 21;
  StringId reason{};
  std::uint64_t events = 0;
  LMPROF_FIELDS(Loss, reason, events)
};

// Markers that the program used wrongly, or beyond a limit. The rest of the trace is unaffected.
struct DroppedMarkers {
  static constexpr std::uint32_t kRecord = 34;
  StringId reason{};
  std::uint64_t markers = 0;
  LMPROF_FIELDS(DroppedMarkers, reason, markers)
};

// The name that the program gave to a thread. It takes the place of the name in the thread's track.
struct ThreadName {
  static constexpr std::uint32_t kRecord = 33;
  std::int32_t pid = 0;
  std::int64_t tid = 0;
  StringId name{};
  LMPROF_FIELDS(ThreadName, pid, tid, name)
};

// An estimate of the time that the probe took on a thread since that thread's last such event.
struct ProbeCost {
  static constexpr std::uint32_t kRecord = 22;
  TrackId track{};
  std::uint64_t ns = 0;
  LMPROF_FIELDS(ProbeCost, track, ns)
};

// What is known about the input of one sequence in a batch.
enum class Input : std::uint32_t {
  kUnknown,
  kGiven,             // it starts with a token that no sampler chose
  kGivenAfterRead,    // as kGiven, after the program fetched the previous batch's logits
  kSampled,           // it holds the token that was last sampled for it
  kSampledElsewhere,  // it holds a token that another context sampled
  kEmbeddings,        // embeddings, which may take fewer positions than their count
  kSpecialTokens,     // only the tokens that start and end a text (BOS and EOS)
  kUnderWay,          // it goes on with a request that began before the recording did
};

struct SequenceTokens {
  std::int32_t sequence = 0;  // -1 if the engine doesn't say
  std::int32_t depth = -1;    // tokens already in the sequence's context; -1 if unknown
  std::uint32_t tokens = 0;
  // The phase's name, which differs between sequences in a mixed batch. If it is 0, analysis
  // classifies the batch, and `depth` is the engine's position.
  StringId phase{};
  std::uint32_t repeated = 0;  // at least this many of its tokens were in an earlier prompt too
  Input input{};
  std::int32_t outputs = 0;  // its tokens for which logits are computed; -1 if unknown
  std::uint32_t seen_before =
      0;  // about this many of its tokens were in an earlier prompt, anywhere
  std::uint32_t servers_id = 0;  // for the request that starts here, plus one
  LMPROF_FIELDS(SequenceTokens, sequence, depth, tokens, phase, repeated, input, outputs,
                seen_before, servers_id)

  // analysis::Classifier fills in these, and they are never stored.
  std::uint32_t request = 0;    // from 1; 0 for work that the next request takes over
  std::uint32_t discarded = 0;  // its tokens that gave the user nothing, such as rejected drafts
  std::uint32_t drafts = 0;     // its tokens that are speculative drafts being verified
  std::uint32_t accepted = 0;   // the drafts that were accepted
  bool is_past_end = false;     // it is generated after the model ended the answer
  bool follows_pause = false;   // the process was stopped since the request's last phase began
  double lead_ns = 0;           // for how long an encoder or a drafter has worked on a new request
};

// What the engine's own call says that a batch is for.
enum class Purpose : std::uint32_t { kUnstated, kPrompt, kStep, kWarmup, kEncoder };

// What a batch's context does for another one.
enum class Role : std::uint32_t { kNone, kHelps, kDrafts };

// Whether a phase's kernels are in the trace. With kKernelsFollow, a phase that gets no kernel at
// all went unobserved.
enum class PhaseDetail : std::uint32_t { kHostOnly, kKernels, kKernelsLeftOut, kKernelsFollow };

// Comes before every event that names its phase. Such events may also come after the PhaseEnd.
// While the phase is open, its PhaseBegin may be repeated with what has become known since.
struct PhaseBegin {
  static constexpr std::uint32_t kRecord = 23;
  PhaseId phase = 0;
  TrackId track{};
  Ticks time = 0;
  StringId name{};
  ContextId context = 0;
  PhaseDetail detail{};
  std::vector<SequenceTokens> sequences;
  // Other phases of its track may lie inside it, and their time is not its own. Set in every begin
  // of the phase, or in none.
  bool encloses = false;
  Purpose purpose{};
  Role role{};
  ContextId serves = 0;    // the context that the role is for
  bool untouched = false;  // its ops were not timed, to show the program's own speed
  bool thinned = false;    // its kernels and spans were dropped afterwards, all or some of them
  LMPROF_FIELDS(PhaseBegin, phase, track, time, name, context, detail, sequences, encloses, purpose,
                role, serves, untouched, thinned)
};

struct PhaseEnd {
  static constexpr std::uint32_t kRecord = 24;
  PhaseId phase = 0;
  TrackId track{};
  Ticks time = 0;
  Ticks paused = 0;  // time between begin and end that is not this phase's
  std::uint32_t tokens = 0;
  std::uint32_t calls = 0;
  bool failed = false;
  bool tokens_unknown = false;  // it processed tokens, but they could not be counted
  std::uint32_t padding = 0;    // positions that it computed besides its tokens
  LMPROF_FIELDS(PhaseEnd, phase, track, time, paused, tokens, calls, failed, tokens_unknown,
                padding)

  bool was_stopped = false;  // a Pause lies in it; set by analysis::Classifier, never stored
};

// What happened to a context's sequences between its batches.
struct SequenceChange {
  enum class Kind : std::uint32_t {
    kRemoved,
    kCut,        // it keeps the positions before `number`
    kCopied,     // from the sequence `number`
    kShifted,    // its positions moved by `number`, or if that is 0, by an unknown amount
    kTextEnded,  // by the token that was just sampled
    kFreed,      // the whole context was freed
  };
  static constexpr std::uint32_t kRecord = 35;
  ContextId context = 0;
  Kind kind{};
  std::int32_t sequence = 0;  // -1 for all
  std::int32_t number = 0;
  LMPROF_FIELDS(SequenceChange, context, kind, sequence, number)
};

// A process stood still: it was stopped or frozen, or the device slept. The real pause may be a
// little longer at both ends. Comes before all that the process did afterwards.
struct Pause {
  static constexpr std::uint32_t kRecord = 36;
  std::int32_t pid = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  LMPROF_FIELDS(Pause, pid, begin_ns, end_ns)
};

// One thread's share of one run of a graph. Each kernel starts where the one before ends. Lane 0
// gives the kernels' wall time; the other lanes only add their threads' work and waits.
struct GraphRun {
  static constexpr std::uint32_t kRecord = 25;
  TrackId track{};
  GraphId graph{};
  PhaseId phase = 0;
  std::uint32_t lane = 0;
  bool waits_known = false;
  Ticks begin = 0;
  std::vector<Ticks> durations;  // one for each of the graph's kernels
  std::vector<Ticks> waits;      // the part of each spent at barriers; empty if there was none
  LMPROF_FIELDS(GraphRun, track, graph, phase, lane, waits_known, begin, durations, waits)
};

struct KernelSpan {
  static constexpr std::uint32_t kRecord = 26;
  TrackId track{};
  KernelId kernel{};
  PhaseId phase = 0;
  LaunchId launch = 0;
  Ticks begin = 0;
  Ticks duration = 0;
  Ticks queued_before = 0;  // how long before `begin` the device took it in; 0 if unknown
  Ticks submitted_before = 0;
  Ticks inner = 0;  // the part of `duration` spent in kernels that it called, which come before it
  LMPROF_FIELDS(KernelSpan, track, kernel, phase, launch, begin, duration, queued_before,
                submitted_before, inner)
};

struct Transfer {
  static constexpr std::uint32_t kRecord = 27;
  TrackId track{};
  StringId name{};
  PhaseId phase = 0;
  LaunchId launch = 0;
  Ticks begin = 0;
  Ticks duration = 0;
  std::uint64_t bytes = 0;
  LMPROF_FIELDS(Transfer, track, name, phase, launch, begin, duration, bytes)
};

// The host call that queued device work.
struct Launch {
  static constexpr std::uint32_t kRecord = 28;
  TrackId track{};
  StringId name{};
  PhaseId phase = 0;
  LaunchId launch = 0;
  Ticks begin = 0;
  Ticks duration = 0;
  std::uint32_t operations = 0;  // at least this many kernels and copies will follow from it
  LMPROF_FIELDS(Launch, track, name, phase, launch, begin, duration, operations)
};

// Device work whose times could not be measured.
struct MissingTimes {
  static constexpr std::uint32_t kRecord = 32;
  StringId reason{};
  PhaseId phase = 0;
  LaunchId launch = 0;  // 0 if the work never reached the device
  std::uint32_t operations = 0;
  LMPROF_FIELDS(MissingTimes, reason, phase, launch, operations)
};

enum class SpanKind : std::uint32_t {
  kStep,        // a finer step of a phase, such as one sampler
  kMarker,      // a range that the program opened itself
  kUnobserved,  // its name is the reason
  kDeviceWait,
  kBuild,            // building a device's program or pipeline
  kResultUnclaimed,  // the phase's call had returned, and the program had not yet come back for the
                     // result
};

// Spans on one track nest by their times, except those with `floats` set.
struct Span {
  static constexpr std::uint32_t kRecord = 29;
  TrackId track{};
  SpanKind kind{};
  StringId name{};
  PhaseId phase = 0;
  Ticks begin = 0;
  Ticks duration = 0;
  StringId domain{};    // set only for a marker
  bool floats = false;  // it began on another thread, or outlasted a marker that it began in
  LMPROF_FIELDS(Span, track, kind, name, phase, begin, duration, domain, floats)
};

struct Counter {
  static constexpr std::uint32_t kRecord = 30;
  TrackId track{};
  StringId name{};
  StringId unit{};
  Ticks time = 0;
  double value = 0;
  LMPROF_FIELDS(Counter, track, name, unit, time, value)
};

// A piece of an engine's own profile. Pieces with one track and name join in order.
struct Attachment {
  static constexpr std::uint32_t kRecord = 31;
  TrackId track{};
  StringId name{};
  StringId format{};
  std::string bytes;
  LMPROF_FIELDS(Attachment, track, name, format, bytes)
};

// One function on the stacks that were sampled, as called by way of one chain of callers. It comes
// before the first sample that needs it. Chunks don't repeat it, but it may come again.
struct StackFrame {
  static constexpr std::uint32_t kRecord = 37;
  std::uint32_t number = 0;            // from 1
  std::uint32_t callers_distance = 0;  // its number less its caller's, which is 0 for none
  StringId name{};                     // 0 in a stripped binary
  StringId module{};
  // Set if it has no name. The address is the function's first, as the linker gave it.
  StringId build_id{};
  std::uint64_t address = 0;
  LMPROF_FIELDS(StackFrame, number, callers_distance, name, module, build_id, address)
};

// The name of a frame in lmprof's own code.
inline constexpr char kProbeFunction[] = "(lmprof's probe)";

// Comes before the kernels and spans that it lies in.
struct StackSample {
  static constexpr std::uint32_t kRecord = 38;
  TrackId track{};
  Ticks time = 0;
  std::uint32_t frame = 0;   // the number of the innermost
  std::uint64_t cpu_ns = 0;  // the thread's CPU time that it stands for
  // If set, the thread was asleep, and the sample stands for so much sleep instead.
  std::uint64_t waited_ns = 0;
  LMPROF_FIELDS(StackSample, track, time, frame, cpu_ns, waited_ns)
};

// Which of a layer's experts ran, added up over some timed steps of one token. A single token's
// choice would give away the text.
struct ExpertUse {
  static constexpr std::uint32_t kRecord = 39;
  ContextId context = 0;
  std::int32_t layer = -1;
  std::uint64_t steps = 0;
  std::uint64_t expert_bytes = 0;   // of the weights that one expert has in this layer
  std::vector<std::uint64_t> runs;  // by expert
  LMPROF_FIELDS(ExpertUse, context, layer, steps, expert_bytes, runs)
};

// One of a server's connections got data, and had sent nothing back when it was last seen.
struct Unanswered {
  static constexpr std::uint32_t kRecord = 40;
  std::uint64_t arrived_ns = 0;
  std::uint64_t seen_ns = 0;
  LMPROF_FIELDS(Unanswered, arrived_ns, seen_ns)
};

// The kernels, transfers and spans that were written in this time have been dropped, to save space.
struct Thinned {
  static constexpr std::uint32_t kRecord = 41;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  LMPROF_FIELDS(Thinned, begin_ns, end_ns)
};

// What a phase's own time needs of its dropped work on one track.
struct DroppedWork {
  static constexpr std::uint32_t kRecord = 42;
  TrackId track{};
  PhaseId phase = 0;
  std::uint32_t ops = 0;  // that were timed
  Ticks end = 0;          // on a queue, when the device was done
  LMPROF_FIELDS(DroppedWork, track, phase, ops, end)
};

#undef LMPROF_FIELDS

using Event =
    std::variant<RecordingBegin, RecordingEnd, ClockSnapshot, Property, Note, Loss, ProbeCost,
                 PhaseBegin, PhaseEnd, GraphRun, KernelSpan, Transfer, Launch, Span, Counter,
                 Attachment, MissingTimes, ThreadName, DroppedMarkers, SequenceChange, Pause,
                 StackFrame, StackSample, ExpertUse, Unanswered, Thinned, DroppedWork>;

}  // namespace lmprof::trace
