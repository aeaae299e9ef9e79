// Records each run of an ONNX Runtime session as a phase, and gets its nodes from a profile of
// either the run or the whole session.
#include "probe/engines/onnxruntime/runs.h"

#include <algorithm>
#include <utility>

#include "facts/facts.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

using Owner = SessionProfile::Owner;

std::atomic<std::int32_t> sequences_numbered = 0;
thread_local constinit OuterCall* outer_call = nullptr;

// Outside onnxruntime-genai, each thread is assumed to generate one batch of sequences after
// another.
thread_local constinit std::int32_t threads_first_sequence = 0;
thread_local constinit std::uint32_t threads_numbers = 0;

std::int32_t first_sequence(std::int32_t& first, std::uint32_t& numbers, std::uint32_t rows) {
  if (rows > numbers)
    first = sequences_numbered.fetch_add(static_cast<std::int32_t>(numbers = rows));
  return first;
}

// Gives each row of the batch a sequence number. If this context only helps another, as a draft
// model does, the result is the context that is sampled from. Otherwise it is 0.
Id number_sequences(Batch& batch, Id context) {
  Stream* stream = outer_call != nullptr ? outer_call->stream : nullptr;
  const std::int32_t first =
      stream != nullptr ? first_sequence(stream->first_sequence, stream->numbers, batch.rows)
                        : first_sequence(threads_first_sequence, threads_numbers, batch.rows);
  // The first model to see the prompt is the one that is sampled from. Others draft for it, or are
  // its further pieces.
  if (stream != nullptr && stream->context == 0) stream->context = context;
  const bool is_sampled = stream != nullptr && stream->context == context;
  if (is_sampled) stream->rows = batch.rows;
  for (std::uint32_t row = 0; row < batch.rows; ++row) {
    abi::SequenceTokens& part = batch.parts[row];
    part.sequence = first + static_cast<std::int32_t>(row);
    if (is_sampled)
      stream->depths[row] =
          part.depth < 0 ? -1 : part.depth + static_cast<std::int32_t>(part.tokens);
  }
  return stream != nullptr && !is_sampled ? stream->context : 0;
}

void count_repeats(Batch& batch, Id context) {
  if (outer_call == nullptr || outer_call->stream == nullptr || batch.rows != 1) return;
  abi::SequenceTokens& part = batch.parts[0];
  if (part.depth < 0 || part.tokens != outer_call->prompt.size()) return;
  PromptFollower& prompt = outer_call->stream->prompt;
  prompt.begin(context, part);
  for (const std::int32_t token : outer_call->prompt) prompt.add(token, part);
}

// At --level auto, only a profile of single runs can be switched on and off by cost. A profile of
// the whole session covers the first steps, and no later ones.
Timing timing_of(const Session& session, const Inputs& inputs, bool is_in_profile) {
  if (is_in_profile || inputs.padded_tokens() == 0 || session.profile.owner() == Owner::kParent)
    return Timing::kAlways;
  const bool can_switch = session.api != nullptr && session.api->profiles_single_runs();
  return can_switch && session.profile.owner() != Owner::kProgram ? Timing::kByCost
                                                                  : Timing::kNever;
}

// Remarks once that profiling slows the runs. That is not needed at --level auto for runs with
// tokens, whose times are corrected from the runs that were not profiled.
void note_slowdown(bool has_tokens) {
  static constinit std::atomic_flag noted;
  if ((session().ops_overhead > 0 && has_tokens) || noted.test_and_set()) return;
  remark(
      "Nodes come from ONNX Runtime's own profiler, which slows each run. Phases leave out the "
      "writing of its file. For the program's own speed, use --level phase.");
}

}  // namespace

void set_outer_call(OuterCall* call) { outer_call = call; }

NodeSource Run::prepare(Session& session, const Inputs& inputs) {
  session_ = &session;
  const Owner owner = session.profile.owner();
  if (owner == Owner::kProgram || owner == Owner::kProbe) {
    log_place_ = session.profile.enter_run(inputs.has_one_token_a_row());
    is_logged_ = true;
  }
  is_step_ = engine_phase() == 0;
  if (is_step_)
    begin_step(session.context, inputs.padded_tokens(),
               timing_of(session, inputs, is_logged_ && log_place_ >= 0));
  source_ = NodeSource::kNone;
  if (level() != Level::kKernel) {
    source_ = NodeSource::kLeftOut;
  } else if (is_logged_ && log_place_ >= 0) {
    source_ = NodeSource::kSessionProfile;
  } else if (owner == Owner::kParent) {
    why_no_nodes_ = "the session's profile belongs to the process that this one was forked from";
  } else if (owner == Owner::kProgram) {
    why_no_nodes_ = "only the first 1,000 runs are read from the program's own profile";
  } else if (session.api != nullptr && session.api->profiles_single_runs()) {
    source_ = NodeSource::kRunProfile;
  } else {
    why_no_nodes_ =
        "this ONNX Runtime can't profile single runs, as its shared library does from 1.25, so a "
        "session has nodes for its first 100 runs at most";
  }
  return source_;
}

void Run::begin_own_phase(const Inputs& inputs) {
  using enum abi::PhaseDetail;
  Batch batch;
  inputs.count(batch, session_->takes_cache);
  tokens_ = batch.tokens;
  padding_ = inputs.padded_tokens() - batch.tokens;
  abi::Purpose purpose = outer_call != nullptr ? outer_call->purpose : abi::Purpose::kUnstated;
  Id serves = 0;
  if (session_->is_decoder && batch.rows > 0) {
    serves = number_sequences(batch, session_->context);
    if (serves == 0) count_repeats(batch, session_->context);
  } else {
    batch.rows = 0;
    const bool encodes_prompt = purpose == abi::Purpose::kPrompt && !session_->is_decoder;
    purpose = encodes_prompt ? abi::Purpose::kEncoder : abi::Purpose::kUnstated;
  }
  if (outer_call != nullptr) {
    end_phase(std::exchange(outer_call->last_run, {}));
    if (!std::exchange(session_->belongs_to_genai, true))
      set_property(session_->context, facts::kEngine, "ONNX Runtime with onnxruntime-genai");
  }
  const abi::PhaseDetail detail = source_ == NodeSource::kLeftOut          ? kKernelsLeftOut
                                  : source_ == NodeSource::kSessionProfile ? kKernelsFollow
                                                                           : kKernels;
  phase_ = begin_phase({.time = outer_call != nullptr ? outer_call->rest_begin : now(),
                        .context = session_->context,
                        .name = phase_names::evaluate.id(),
                        .detail = detail,
                        .purpose = purpose,
                        .role = serves != 0 ? abi::Role::kHelps : abi::Role::kNone,
                        .serves = serves},
                       {batch.parts.data(), batch.rows});
  enter_call({nullptr, phase_, detail});
}

void Run::begin(const Inputs& inputs, void* options) {
  if (source_ == NodeSource::kRunProfile) profile_.start(*session_->api, options);
  if (source_ >= NodeSource::kRunProfile) note_slowdown(!is_step_ || inputs.padded_tokens() > 0);
  // A run inside another engine's phase counts as part of that phase.
  phase_ = engine_phase();
  has_own_phase_ = phase_ == 0 && level() != Level::kOff;
  if (has_own_phase_) begin_own_phase(inputs);
  if (source_ == NodeSource::kSessionProfile) session_->profile.begin_run(log_place_, phase_);
  begin_ = now();
}

bool Run::after_call() {
  end_ = now();
  // An interrupt in Python may have come before the run could begin.
  if (begin_ == 0) {
    source_ = NodeSource::kLeftOut;
    why_no_nodes_ = nullptr;
  }
  if (has_own_phase_) leave_call();
  if (source_ == NodeSource::kRunProfile) {
    const Ticks run_end =
        profile_.finish(*session_->api, phase_, begin_, session_->ticks_per_us(), session_->model);
    if (run_end != 0) end_ = std::min(end_, run_end);
    if (run_end == 0) why_no_nodes_ = profile_.why_none();
  }
  if (why_no_nodes_ != nullptr) {
    emit(abi::Priority::kDescription, end_,
         abi::SpanRecord{begin_, end_, phase_, intern(why_no_nodes_), abi::SpanKind::kUnobserved});
  }
  return is_logged_ && session_->profile.leave_run(log_place_);
}

void Run::end(bool failed) {
  const Ticks time = source_ >= NodeSource::kRunProfile ? now() : end_;
  if (time > end_) emit(abi::Priority::kDescription, time, abi::CostRecord{time - end_});
  if (is_step_) end_step();
  if (!has_own_phase_) return;
  const abi::PhaseEndRecord end{.time = end_,
                                .phase = phase_,
                                .tokens = tokens_,
                                .calls = 1,
                                .failed = failed ? 1U : 0U,
                                .padding = padding_};
  if (outer_call == nullptr) return end_phase(end);
  outer_call->last_run = end;
  outer_call->rest_begin = time;
}

void note_asynchronous_run(const void* options) {
  static constinit std::atomic_flag noted;
  set_used_unseen(options);
  if (!noted.test_and_set()) note("ONNX Runtime's asynchronous runs were not observed.");
}

}  // namespace lmprof::probe::onnxruntime
