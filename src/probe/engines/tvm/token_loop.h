// Makes phases of the calls through which one thread generates tokens with TVM:
//
//   embed, begin_forward, prefill or decode, end_forward       an evaluation
//   logit processors, softmax, then a copy or the GPU sampler  sampling
//
// No call spans a phase, so a phase's end is deferred after each of its calls.
#pragma once

#include <array>

#include "probe/engines/tvm/ffi.h"
#include "probe/engines/tvm/sequences.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::tvm {

// One Relax virtual machine.
struct Model {
  Id context;
  std::int32_t device_type;

  bool is_on_host() const { return device_type == kHostDevice; }
};

enum class Stage : std::uint8_t {
  kEmbed,
  kBeginForward,
  kPrefill,
  kDecode,
  kEndForward,
  kAdjustLogits,
  kSoftmax,
  kSample,
  kCopyToHost,        // blocks until the device is done
  kCopyToPinnedHost,  // may only be queued
  kOtherCopy,
};

struct Call {
  Stage stage;
  const void* frame;  // the hook's
  Model model{};      // empty for a function that is no model's
  NameId step = 0;
  Arguments arguments{};
  const Tensor* copied = nullptr;
};

class TokenLoop {
 public:
  // The calling thread's loop. Null if there is no memory for it, or if the thread has none and
  // `create` is false.
  static TokenLoop* of_this_thread(bool create);

  // Call it before the hooked function runs. False if the call is part of no phase. Otherwise
  // `after` must follow.
  bool before(Call& call);
  void after(const Call& call, bool failed);
  // Ends any open phase, at the time when its last call returned.
  void close();

  // The length of sequence `id` if, of its last batch, it keeps only the path to the token `leaf`.
  // -1 if unknown.
  std::int32_t depth_after(Cache cache, std::int64_t id, std::int64_t leaf) const;

 private:
  static constexpr std::size_t kMaxSequences = 512;

  enum class State : std::uint8_t {
    kIdle,
    kPreparing,  // an evaluation has begun, but prefill or decode is still to come
    kEvaluated,  // prefill or decode was called, and end_forward is still to come
    kAwaiting,   // waiting for the result of a device whose work can't be seen
    kFinished,   // the evaluation has ended, and sampling may follow
    kSampling,
  };

  // A phase whose end depends on what the thread does next: see `decide`.
  struct Undecided {
    abi::PhaseEndRecord end;
    bool is_sampling;
    bool may_extend;
    Ticks opaque_from;
  };

  void begin_evaluation(const Call& call, Ticks time);
  void read_batch(Arguments arguments);
  void describe_evaluation(const Call& call);
  void begin_sampling(Ticks time);
  bool joins(Call& call, Ticks time);
  void set_aside();
  void decide(Ticks extend_to);
  void write_step(const Call& call, Ticks end) const;

  State state_;
  Model model_;
  abi::PhaseBeginRecord begin_;
  abi::PhaseEndRecord end_;
  Undecided undecided_;
  Ticks call_begin_;
  Ticks between_calls_;
  Ticks opaque_from_;
  std::uint64_t operations_before_;
  int open_forwards_;
  bool saw_softmax_;
  bool saw_sampler_;
  bool saw_copy_;

  Cache cache_;
  std::size_t count_;
  std::array<std::int64_t, kMaxSequences> ids_;
  std::array<abi::SequenceTokens, kMaxSequences> parts_;
  bool has_running_request_;  // the batch has a sequence that decodes a token just sampled
  // For each token of the last batch, its parent in its sequence's tree of drafts. The count is 0
  // if the drafts are plain chains.
  std::size_t parent_count_;
  std::array<std::int32_t, 4 * kMaxSequences> parents_;
};

}  // namespace lmprof::probe::tvm
