// Follows OnnxStream by its output: a heading begins a phase, and a line of --ops-printf begins an
// op.
#include "probe/engines/onnxstream/progress.h"

#include <algorithm>
#include <array>
#include <utility>

#include "facts/facts.h"
#include "probe/allocator/hooks.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxstream {
namespace {

struct Heading {
  std::string_view text;
  std::string_view phase;  // the phase that this text begins; it ends the one before
  bool runs_ops = true;
};

// The headings that the program prints. The line of a step or a preview ends with its time in "ms",
// which ends that phase.
constexpr auto kHeadings = std::to_array<Heading>({
    {"----------------[prompt]", "encode"},
    {"step:", "diffusion-step"},
    {"---> decode:", "image-decode"},
    {"----------------[decode]", "image-decode"},
    {"----------------[save]", "save", false},
    {"----------------[", ""},
});

struct Op {
  const char* name_memory;  // freed when the op ends; null if no op is running
  NameId name;
  NameId type;
  Ticks begin;
  Ticks allocator_before;
  Ticks waited;
};

struct Progress {
  Id context;
  Id phase;
  Ticks phase_begin;
  bool runs_ops;
  bool ends_with_its_line;
  bool is_one_run;  // the phase began at an op and not a heading, as in the `llm` program
  bool saw_ops;
  Ticks last_op_end;
  Op op;
};

thread_local constinit Progress state{};

void write_span(Ticks begin, Ticks end, std::string_view name, abi::SpanKind kind) {
  emit(abi::Priority::kDescription, end,
       abi::SpanRecord{begin, end, state.phase, intern(name), kind});
}

void write_op(NameId type, Ticks begin, Ticks length, Ticks inner) {
  static constinit StaticName backend{"XNNPACK"};
  const std::uint64_t identity = markers::describe_once(
      {.name = state.op.name, .op = type, .backend = backend.id()}, state.phase);
  if (identity == 0) return;
  emit(abi::Priority::kKernel, now(),
       abi::LateOpRecord{{begin, inner, identity, state.phase}, begin + length});
}

// Writes the op. Its waits for weights and its time in the allocator each become one inner op,
// placed at its start.
void end_op(Ticks end) {
  static constinit StaticName waiting{"wait for weights"};
  static constinit StaticName allocating{"allocator"};
  Op& op = state.op;
  op.name_memory = nullptr;
  const Ticks length = end - op.begin;
  const Ticks waited = std::min(op.waited, length);
  const Ticks allocated =
      std::min(allocator::time_of_thread() - op.allocator_before, length - waited);
  if (waited > 0) write_op(waiting.id(), op.begin, waited, 0);
  if (allocated > 0) write_op(allocating.id(), op.begin + waited, allocated, 0);
  write_op(op.type, op.begin, length, waited + allocated);
  state.last_op_end = end;
}

void end_own_phase() {
  end_op_at_output(false);
  if (state.phase == 0) return;
  const Ticks end = state.is_one_run && state.last_op_end != 0 ? state.last_op_end : now();
  if (state.runs_ops && !state.saw_ops && level() == Level::kKernel) {
    write_span(state.phase_begin, end, "OnnxStream shows its ops only with --ops-printf",
               abi::SpanKind::kUnobserved);
  }
  end_phase({.time = end, .phase = state.phase, .calls = 1});
  state = {.context = state.context};
}

void begin_own_phase(std::string_view name, bool runs_ops) {
  using enum abi::PhaseDetail;
  if (state.context == 0) {
    state.context = new_id();
    set_property(state.context, facts::kEngine, "OnnxStream");
    before_thread_ends(end_own_phase);
  }
  const abi::PhaseDetail detail = level() == Level::kKernel ? kKernels : kKernelsLeftOut;
  state.runs_ops = runs_ops;
  state.phase_begin = now();
  state.phase = begin_phase({.time = state.phase_begin,
                             .context = state.context,
                             .name = intern(name),
                             .detail = runs_ops ? detail : kHostOnly});
}

}  // namespace

void on_text(std::string_view text) {
  if (level() == Level::kOff) return;
  end_op_at_output(false);
  if (state.is_one_run || (state.ends_with_its_line && text == "ms")) end_own_phase();
  const auto* heading = std::ranges::find_if(
      kHeadings, [&](const Heading& known) { return text.starts_with(known.text); });
  // "step:" must match exactly, since the program echoes the prompt, which may begin with anything.
  if (heading == kHeadings.end() || (heading->text == "step:" && text != heading->text)) return;
  end_own_phase();
  if (!heading->phase.empty()) begin_own_phase(heading->phase, heading->runs_ops);
  state.ends_with_its_line = heading->text.ends_with(':');
}

void begin_op(int index, const char* type, const char* name) {
  if (level() == Level::kOff) return;
  if (index == 0 && state.is_one_run) end_own_phase();
  if (state.phase == 0) {
    begin_own_phase("evaluate", true);
    state.is_one_run = true;
  }
  state.saw_ops = true;
  state.op = {name, intern(name), intern(type), 0, allocator::time_of_thread()};
  state.op.begin = now();
}

void end_op_at_output(bool is_next_op) {
  if (state.op.name_memory == nullptr) return;
  const Ticks end = now();
  if (is_next_op && level() == Level::kKernel) return end_op(end);
  state.op.name_memory = nullptr;
  state.last_op_end = end;
  if (!is_next_op && level() == Level::kKernel) {
    write_span(state.op.begin, end,
               "the end of a model's last op can't be seen if its name is short",
               abi::SpanKind::kUnobserved);
  }
}

void on_free(const void* memory) {
  if (memory == nullptr || memory != state.op.name_memory) return;
  if (level() == Level::kKernel) return end_op(now());
  state.op.name_memory = nullptr;
  state.last_op_end = now();
}

bool is_evaluating() {
  return state.op.name_memory != nullptr || (state.runs_ops && !state.saw_ops);
}

void add_wait_for_weights(Ticks begin, Ticks end) {
  state.op.waited += end - begin;
  write_span(begin, end, "wait for weights", abi::SpanKind::kStep);
}

}  // namespace lmprof::probe::onnxstream
