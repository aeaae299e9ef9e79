// The state machine that groups one thread's calls to TVM into evaluation and sampling phases.
#include "probe/engines/tvm/token_loop.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "probe/runtime/keep_errno.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::tvm {
namespace {

// A call that comes more than this long after the last one does not continue its phase.
constexpr Ticks kLongestPauseMs = 1000;

constinit StaticName embedding{"embedding"};
constinit StaticName forward{"forward"};
constinit StaticName probabilities_copy{"probabilities copy"};
constinit StaticName logits_copy{"logits copy"};
constinit StaticName cpu_sampler{"CPU sampler (upper bound)"};
constinit StaticName opaque_work{"opaque work"};
constinit StaticName any_device{"GPU"};

thread_local constinit TokenLoop* this_loop = nullptr;

bool is_copy(Stage stage) { return stage >= Stage::kCopyToHost; }

// Whether the tensor holds logits or probabilities. The other tensors that are copied don't pass:
// token ids and masks are integers, temperatures have one dimension, and penalties have three
// values in a row.
bool is_vocabulary_sized(const Tensor& tensor) {
  return tensor.holds_floats() && tensor.rank >= 2 && tensor.shape[tensor.rank - 1] > 3;
}

}  // namespace

TokenLoop* TokenLoop::of_this_thread(bool create) {
  if (this_loop == nullptr && create) {
    const KeepErrno keep_errno;
    this_loop = static_cast<TokenLoop*>(std::calloc(1, sizeof(TokenLoop)));
    before_thread_ends([] {
      if (this_loop != nullptr) this_loop->close();
      std::free(std::exchange(this_loop, nullptr));
    });
  }
  return this_loop;
}

// Takes back the open phase, whose end was deferred, and leaves it for `decide` to end.
void TokenLoop::set_aside() {
  const bool is_sampling = state_ == State::kSampling;
  const bool is_awaiting = state_ == State::kAwaiting;
  if (state_ != State::kIdle && state_ != State::kFinished && reclaim_deferred_phase(end_.phase)) {
    decide(0);
    // Between embeddings that no evaluation follows, the program did something else.
    if (state_ == State::kPreparing) end_.paused = between_calls_;
    undecided_ = {end_, is_sampling, is_awaiting || (is_sampling && !saw_sampler_),
                  is_awaiting ? opaque_from_ : 0};
  }
  state_ = State::kIdle;
}

// Ends the phase that was set aside. The CPU sampler and a wait for the device have no hook. If a
// decode follows, they lasted until it began, so the phase is extended to `extend_to`. Before
// anything else the program may have been idle, and `extend_to` is 0.
void TokenLoop::decide(Ticks extend_to) {
  auto [end, is_sampling, may_extend, opaque_from] = std::exchange(undecided_, {});
  if (end.phase == 0) return;
  if (may_extend && extend_to > end.time) {
    if (is_sampling) {
      emit(abi::Priority::kPhase, now(),
           abi::SpanRecord{end.time, extend_to, end.phase, cpu_sampler.id(), abi::SpanKind::kStep});
    }
    end.time = extend_to;
  }
  if (opaque_from != 0) {
    emit(abi::Priority::kPhase, now(),
         abi::KernelRecord{.begin = opaque_from,
                           .end = end.time,
                           .phase = end.phase,
                           .name = opaque_work.id(),
                           .device = any_device.id(),
                           .backend = any_device.id(),
                           .opaque = 1});
  }
  end_phase(end);
}

void TokenLoop::close() {
  set_aside();
  decide(0);
}

void TokenLoop::begin_evaluation(const Call& call, Ticks time) {
  set_aside();
  begin_ = {.time = time,
            .name = call.stage == Stage::kEmbed ? embedding.id() : forward.id(),
            .detail = kernel_detail()};
  begin_.phase = begin_phase(begin_);
  end_ = {.phase = begin_.phase, .calls = 1};
  state_ = State::kPreparing;
  count_ = parent_count_ = 0;
  has_running_request_ = false;
  cache_ = 0;
  open_forwards_ = 0;
  between_calls_ = 0;
}

// The arguments of begin_forward: the cache, the sequences' ids, the tokens that each gains, and
// perhaps their parents.
void TokenLoop::read_batch(Arguments arguments) {
  // A hybrid model announces one batch to two caches.
  if (open_forwards_++ > 0 || arguments.size() < 3) return;
  const std::span ids = arguments[1].shape();
  const std::span lengths = arguments[2].shape();
  cache_ = arguments[0].bits;
  for (std::size_t index = 0; index < std::min(ids.size(), lengths.size()); ++index) {
    const auto tokens = static_cast<std::uint32_t>(lengths[index]);
    const Sequence sequence = find_sequence(cache_, ids[index]);
    const std::int32_t depth =
        sequence.depth >= 0 ? sequence.depth + static_cast<std::int32_t>(tokens) : -1;
    set_sequence(cache_, ids[index], {depth});
    end_.tokens += tokens;
    if (count_ == kMaxSequences) continue;
    // MLC lets running requests decode inside another request's prefill.
    has_running_request_ |= sequence.was_sampled && tokens == 1 && ids.size() > 1;
    ids_[count_] = ids[index];
    parts_[count_++] = {.sequence = static_cast<std::int32_t>(ids[index]),
                        .depth = sequence.depth,
                        .tokens = tokens,
                        .outputs = abi::kNotKnown};
  }
  const std::span parents =
      arguments.size() > 3 ? arguments[3].shape() : std::span<const std::int64_t>();
  parent_count_ = parents.size();
  for (std::size_t token = 0; token < std::min(parents.size(), parents_.size()); ++token)
    parents_[token] = static_cast<std::int32_t>(parents[token]);
}

std::int32_t TokenLoop::depth_after(Cache cache, std::int64_t id, std::int64_t leaf) const {
  std::size_t place = count_;
  std::size_t first = 0;
  std::size_t tokens = 0;
  for (std::size_t index = 0; index < count_; tokens += parts_[index++].tokens) {
    if (ids_[index] != id) continue;
    place = index;
    first = tokens;
  }
  if (cache != cache_ || place == count_ || parts_[place].depth < 0 ||
      std::cmp_greater_equal(leaf, parts_[place].tokens)) {
    return -1;
  }
  if (parent_count_ == 0) return parts_[place].depth + static_cast<std::int32_t>(leaf) + 1;
  // A draft model's tree also holds the tokens of its earlier batches.
  if (parent_count_ != tokens || tokens > parents_.size()) return -1;
  std::int32_t depth = parts_[place].depth;
  for (std::int64_t token = leaf; token >= 0; ++depth)
    token = std::min<std::int64_t>(token - 1, parents_[first + static_cast<std::size_t>(token)]);
  return depth;
}

void TokenLoop::describe_evaluation(const Call& call) {
  const Tensor* input = call.arguments.empty() ? nullptr : call.arguments[0].tensor();
  if (count_ == 0 && input != nullptr && input->rank >= 2) {
    // Without a paged cache, only the input's shape tells: sequences, tokens, and perhaps the
    // width.
    const auto tokens = static_cast<std::uint32_t>(input->shape[1]);
    end_.tokens = tokens * static_cast<std::uint32_t>(input->shape[0]);
    for (; std::cmp_less(count_, input->shape[0]) && count_ < kMaxSequences; ++count_) {
      parts_[count_] = {.sequence = static_cast<std::int32_t>(count_),
                        .depth = abi::kNotKnown,
                        .tokens = tokens,
                        .outputs = abi::kNotKnown};
    }
  }
  decide(call.stage == Stage::kDecode || has_running_request_ ? begin_.time : 0);

  model_ = call.model;
  for (std::size_t index = 0; index < count_ && cache_ != 0; ++index)
    set_sequence(cache_, ids_[index],
                 {find_sequence(cache_, ids_[index]).depth, false, model_.context});
  begin_.context = model_.context;
  begin_.name = phase_names::evaluate.id();
  begin_.purpose = call.stage == Stage::kDecode ? abi::Purpose::kStep : abi::Purpose::kPrompt;
  if (begin_.phase != 0)
    emit(abi::Priority::kPhase, now(), begin_, std::as_bytes(std::span(parts_.data(), count_)));
  state_ = State::kEvaluated;
}

// Begins a sampling phase. Its sequences get no phase name, which tells analysis that a token may
// not have been made: MLC also runs the softmax after each chunk of a prompt, and verifying drafts
// gives any number of tokens.
void TokenLoop::begin_sampling(Ticks time) {
  std::array<abi::SequenceTokens, kMaxSequences> sampled;
  for (std::size_t index = 0; index < count_; ++index) {
    const abi::SequenceTokens& part = parts_[index];
    const std::int32_t depth =
        part.depth >= 0 ? part.depth + static_cast<std::int32_t>(part.tokens) : -1;
    sampled[index] = {part.sequence, depth, 1};
    if (cache_ != 0)
      set_sequence(cache_, ids_[index],
                   {find_sequence(cache_, ids_[index]).depth, true, model_.context});
  }
  begin_ = {.time = time, .context = model_.context, .name = phase_names::sampling.id()};
  begin_.phase = begin_phase(begin_, {sampled.data(), count_});
  end_ = {.time = time,
          .phase = begin_.phase,
          .tokens = static_cast<std::uint32_t>(count_),
          .calls = 1};
  state_ = State::kSampling;
  saw_softmax_ = saw_sampler_ = saw_copy_ = false;
}

// Finds the phase that the call belongs to, and begins a new one if need be. False if it belongs to
// none.
bool TokenLoop::joins(Call& call, Ticks time) {
  const bool is_evaluating = state_ == State::kPreparing || state_ == State::kEvaluated;
  switch (call.stage) {
    case Stage::kEmbed:
    case Stage::kBeginForward:
    case Stage::kPrefill:
    case Stage::kDecode:
      if (state_ != State::kPreparing) begin_evaluation(call, time);
      if (call.stage == Stage::kEmbed) call.step = embedding.id();
      if (call.stage == Stage::kBeginForward) read_batch(call.arguments);
      if (call.stage == Stage::kPrefill || call.stage == Stage::kDecode) describe_evaluation(call);
      return true;
    case Stage::kEndForward:
      --open_forwards_;
      return is_evaluating;
    case Stage::kOtherCopy:
      return is_evaluating;
    default:
      break;
  }
  if (is_evaluating || state_ == State::kAwaiting) return true;
  if (is_copy(call.stage)) {
    // Only two copies belong to sampling: that of the GPU sampler's result, or else the one that
    // feeds the CPU sampler.
    if (state_ == State::kSampling && saw_sampler_) return !model_.is_on_host();
    if (!is_vocabulary_sized(*call.copied) || (state_ == State::kSampling && saw_copy_))
      return false;
  }
  if (state_ == State::kFinished) begin_sampling(time);
  if (state_ != State::kSampling) return false;
  saw_softmax_ = saw_softmax_ || call.stage == Stage::kSoftmax;
  saw_sampler_ = saw_sampler_ || call.stage == Stage::kSample;
  if (is_copy(call.stage)) {
    saw_copy_ = true;
    call.step = saw_softmax_ ? probabilities_copy.id() : logits_copy.id();
  }
  return true;
}

bool TokenLoop::before(Call& call) {
  if (current_call(call.frame) != nullptr) return false;
  if (level() == Level::kOff) {
    close();
    return false;
  }
  const Ticks time = now();
  const bool is_open = state_ != State::kIdle && state_ != State::kFinished;
  const bool is_in_forward =
      open_forwards_ > 0 && call.stage != Stage::kBeginForward && call.stage != Stage::kEmbed;
  if (is_open && !is_deferred(end_.phase)) state_ = State::kIdle;  // another phase ended it
  // A slow device may be waited for where no hook sees it.
  if (time - end_.time > kLongestPauseMs * session().ticks_per_ms && is_open && !is_in_forward &&
      state_ != State::kAwaiting)
    close();
  if (!joins(call, time)) return false;

  if (reclaim_deferred_phase(end_.phase)) between_calls_ += time - end_.time;
  enter_call({call.frame, end_.phase, begin_.detail});
  // On a device, a step is the work that it queues.
  const Model& model = call.model.context != 0 ? call.model : model_;
  if (!model.is_on_host()) set_step(call.step);
  operations_before_ = timed_operations();
  call_begin_ = now();
  return true;
}

void TokenLoop::write_step(const Call& call, Ticks end) const {
  const Model& model = call.model.context != 0 ? call.model : model_;
  if (call.step == 0 || timed_operations() != operations_before_) return;
  if (is_copy(call.stage)) {
    emit(abi::Priority::kPhase, end,
         abi::TransferRecord{.begin = call_begin_,
                             .end = end,
                             .bytes = call.copied->bytes(),
                             .phase = end_.phase,
                             .name = call.step});
  } else if (model.is_on_host() || call.model.context == 0) {
    emit(abi::Priority::kPhase, end,
         abi::SpanRecord{call_begin_, end, end_.phase, call.step, abi::SpanKind::kStep});
  }
}

void TokenLoop::after(const Call& call, bool failed) {
  end_.time = now();
  leave_call();
  write_step(call, end_.time);
  if (call.stage == Stage::kPrefill || call.stage == Stage::kDecode) {
    const bool is_seen = model_.is_on_host() || timed_operations() != operations_before_;
    opaque_from_ = is_seen ? 0 : call_begin_;
  }
  end_.failed = failed ? 1 : 0;
  defer_phase_end(0, end_);
  if (failed) return close();

  if (state_ == State::kEvaluated && open_forwards_ <= 0) {
    state_ = opaque_from_ != 0 ? State::kAwaiting : State::kFinished;
    if (begin_.detail != abi::PhaseDetail::kKernels) opaque_from_ = 0;
    if (state_ == State::kFinished) end_deferred_phase();
  } else if (state_ == State::kAwaiting && call.stage == Stage::kCopyToHost) {
    // The copy waited for the evaluation and for the softmax, which can't be told apart.
    close();
    begin_sampling(end_.time);
    saw_copy_ = true;
    defer_phase_end(0, end_);
  }
}

}  // namespace lmprof::probe::tvm
