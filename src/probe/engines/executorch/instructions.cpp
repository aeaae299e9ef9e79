// The hooks around each instruction and inside XNNPACK's delegate, and the ops that come of them.
#include "probe/engines/executorch/instructions.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "probe/engines/executorch/engine.h"
#include "probe/hooks/quick_hook.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/ordered_clock.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::executorch {
namespace {

using Kind = Instruction::Kind;

constinit StaticName cpu_backend{"CPU"};
constinit StaticName xnnpack_backend{"XNNPACK"};
// A call whose operators are ops of their own, which leaves it the work of preparing them.
constinit StaticName delegate_setup{"delegate setup"};
constinit StaticName delegate_call{"delegate call"};

thread_local constinit Instructions* running = nullptr;
thread_local constinit Instruction* current = nullptr;

struct OnInstruction {
  [[gnu::always_inline]] static Results around(auto run, const void* object, const void*) {
    const auto& method = *static_cast<const Method*>(object);
    Instruction* instruction = running != nullptr ? running->next_of(method) : nullptr;
    if (instruction == nullptr || instruction->kind == Kind::kOther) return run();
    // In a loop, only the last pass is kept.
    if (instruction->begin != 0) count_lost_kernels(1);
    instruction->invoked = 0;
    instruction->traced = {.is_followed = method.event_tracer != nullptr &&
                                          instruction->kind == Kind::kKernel};
    current = instruction;
    instruction->begin = now_in_order();
    const Results results = run();
    instruction->end = now_in_order();
    current = nullptr;
    if (instruction->traced.last != 0) {
      instruction->begin = instruction->traced.first;
      instruction->end = instruction->traced.last;
    }
    return results;
  }
};

// A program may also write an ETDump. Its tracer then works within each instruction, before it
// first reads the clock and after it last does, for a fifth of a view's time. That is no op's.
struct OnTracersClock {
  [[gnu::always_inline]] static Results around(auto run, const void*, const void*) {
    Instruction* instruction = current;
    if (instruction == nullptr || !instruction->traced.is_followed) return run();
    const Results results = run();
    (instruction->traced.first == 0 ? instruction->traced.first : instruction->traced.last) = now();
    return results;
  }
};

void on_invoke(Call& call, void* runtime) {
  if (current == nullptr || current->kind != Kind::kXnnpack) return;
  current->runtime = runtime;
  current->invoke = call.function();
  current->invoked = now();
}

constexpr std::array kInstructionTable = each_optional(std::array{
    quick_hook<OnInstruction>("_ZN10executorch7runtime6Method19execute_instructionEv"),
    quick_hook<OnTracersClock>("_ZN10executorch7runtime17pal_current_ticksEv"),
    hook<on_invoke>("xnn_invoke_runtime", Level::kKernel),
});

[[gnu::format(printf, 1, 2)]] NameId intern_formatted(const char* format, ...) {
  std::array<char, 256> text{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  return intern(text.data());
}

// A FlatBuffer's string ends with a zero byte.
const char* terminated(std::string_view text) { return text.empty() ? "" : text.data(); }

Instruction read_instruction(Table plan, Table planned, std::size_t index) {
  const auto kind = planned.number<std::uint8_t>(fields::kKind);
  if (kind != kKernelCall && kind != kDelegateCall) return {};
  const Table call = planned.table(fields::kContent);
  const Table callee = plan.item(kind == kKernelCall ? fields::kOperators : fields::kDelegates,
                                 call.number<std::int32_t>(fields::kCallee));
  std::string_view name = callee.text(fields::kCalleeName);
  Instruction made{.kind = Kind::kKernel,
                   .name = intern(name),
                   .node = intern_formatted("%s:%zu", terminated(plan.text(fields::kName)), index),
                   .backend = cpu_backend.id(),
                   .arguments = call.list<std::int32_t>(fields::kArguments)};
  if (kind == kKernelCall) {
    if (const std::string_view overload = callee.text(fields::kOverload); !overload.empty())
      made.name = intern_formatted("%s.%s", terminated(name), terminated(overload));
  } else if (name == "XnnpackBackend") {
    made.kind = Kind::kXnnpack;
    made.backend = xnnpack_backend.id();
  } else {
    if (constexpr std::string_view kSuffix = "Backend"; name.ends_with(kSuffix))
      name.remove_suffix(kSuffix.size());
    made.kind = Kind::kDelegate;
    made.backend = intern(name);
  }
  return made;
}

bool is_norms_mean(NameId op) {
  const std::string_view name = text_of(op);
  return name.starts_with("aten::mean") || name.starts_with("Mean") ||
         name.starts_with("Normalize") || name.find("_norm") != std::string_view::npos;
}

// A router's softmax has no axis for heads.
bool is_attention(const markers::Op& op) {
  const std::string_view name = text_of(op.op);
  if (name.find("sdpa") != std::string_view::npos) return true;
  return (name.starts_with("Softmax") || name.starts_with("aten::_softmax")) &&
         !op.inputs.empty() && op.inputs[0].rank > 2;
}

}  // namespace

constinit const HookTable kInstructionHooks = kInstructionTable;

struct Instructions::Timed {
  markers::Op op;
  Ticks begin;
  Ticks end;
  Ticks inner;

  std::uint32_t width() const { return op.inputs.empty() ? 0 : op.inputs[0].dims[0]; }
};

// The exporter writes one chain.
bool Instructions::read_plan(Table plan) {
  if (plan.count(fields::kChains) != 1) return false;
  const Table chain = plan.item(fields::kChains, 0);
  const std::size_t count = chain.count(fields::kInstructions);
  all_ = static_cast<Instruction*>(std::calloc(count, sizeof(Instruction)));
  for (; all_ != nullptr && count_ < count; ++count_) {
    const Table planned = chain.item(fields::kInstructions, static_cast<std::int64_t>(count_));
    all_[count_] = read_instruction(plan, planned, count_);
  }
  return count_ > 0;
}

bool Instructions::start(const Method& method) {
  if (!std::exchange(has_read_plan_, true)) read_plan(Table(method.plan));
  for (Instruction& instruction : std::span(all_, count_)) instruction.begin = 0;
  method_ = &method;
  running = count_ > 0 ? this : nullptr;
  return count_ > 0;
}

void Instructions::stop() {
  running = nullptr;
  current = nullptr;
}

void Instructions::release() {
  for (Instruction& instruction : std::span(all_, count_)) {
    instruction.operators.close();
    std::free(instruction.nodes);
  }
  std::free(all_);
  *this = {};
}

void Instructions::open_runtime(Instruction& call) {
  if (call.nodes != nullptr) return;
  xnnpack_.find(call.invoke);
  call.operators.open(call.runtime, xnnpack_);
  const std::size_t count = call.operators.size();
  if (count > 0) call.nodes = static_cast<NameId*>(std::calloc(count, sizeof(NameId)));
  for (std::size_t index = 0; call.nodes != nullptr && index < count; ++index)
    call.nodes[index] = intern_formatted("%s.%zu", text_of(call.node).data(), index);
}

// In the order in which they ended.
template <class Visit>
void Instructions::for_each_op(const Values& values, Visit visit) {
  const double ticks_per_ns = static_cast<double>(session().ticks_per_ms) / 1e6;
  for (Instruction& call : std::span(all_, count_)) {
    if (call.begin == 0 || call.end < call.begin) continue;
    Timed whole{{.name = call.name, .op = call.name, .node = call.node, .backend = call.backend},
                call.begin,
                call.end,
                0};
    if (call.kind != Kind::kKernel) whole.op.op = delegate_call.id();
    if (call.kind == Kind::kDelegate) whole.op.device = call.backend;
    if (call.invoked != 0) open_runtime(call);
    if (call.invoked != 0 && call.nodes != nullptr) {
      call.operators.fetch_times();
      Ticks time = call.invoked;
      for (std::size_t index = 0; index < call.operators.size(); ++index) {
        const XnnOperator inner = call.operators.read(index);
        const Ticks end = std::min(
            call.end, time + static_cast<Ticks>(static_cast<double>(inner.ns) * ticks_per_ns));
        visit(Timed{{.name = inner.name,
                     .op = inner.op,
                     .node = call.nodes[index],
                     .backend = call.backend,
                     .inputs = {inner.operands.data(), inner.operand_count},
                     .ends_with_output = true},
                    std::exchange(time, end),
                    end,
                    0});
      }
      whole.op.op = delegate_setup.id();
      whole.inner = time - call.invoked;
      visit(whole);
      continue;
    }
    // A kernel's last argument is what it returns, which repeats its `out` if it has one.
    std::array<abi::OperandInfo, 7> operands;
    std::size_t count = 0;
    const std::int32_t result = call.arguments.empty() ? -1 : call.arguments.back();
    for (const std::int32_t argument : call.arguments) {
      const Tensor* tensor = argument != result ? values.tensor(argument) : nullptr;
      if (tensor != nullptr && count + 1 < operands.size()) operands[count++] = tensor->operand();
    }
    if (const Tensor* output = values.tensor(result)) {
      operands[count++] = output->operand();
      whole.op.ends_with_output = true;
    }
    whole.op.inputs = {operands.data(), count};
    visit(whole);
  }
}

// A program keeps no names of modules. But a transformer has two or four of its widest norms for
// each attention, and one more at its end. Any other model's ops get no layer.
void Instructions::find_layers(const Values& values) {
  std::int32_t norms = 0;
  std::int32_t attentions = 0;
  for_each_op(values, [&](const Timed& timed) {
    if (is_attention(timed.op)) ++attentions;
    if (!is_norms_mean(timed.op.op) || timed.width() < width_) return;
    norms = std::exchange(width_, timed.width()) < timed.width() ? 1 : norms + 1;
  });
  if (attentions == 0 || (norms != 2 * attentions + 1 && norms != 4 * attentions + 1)) return;
  layers_ = attentions;
  norms_in_layer_ = (norms - 1) / attentions;
}

std::size_t Instructions::write(const Values& values, Id phase) {
  if (!std::exchange(has_sought_layers_, true)) find_layers(values);
  std::size_t written = 0;
  std::int32_t norms = 0;
  for_each_op(values, [&](Timed timed) {
    if (layers_ > 0 && timed.width() == width_ && is_norms_mean(timed.op.op)) ++norms;
    if (norms > 0 && norms <= layers_ * norms_in_layer_)
      timed.op.layer = (norms - 1) / norms_in_layer_;
    const std::uint64_t identity = markers::describe_in_generation(timed.op, phase);
    if (identity == 0) return;
    emit(abi::Priority::kKernel, now(),
         abi::LateOpRecord{{timed.begin, timed.inner, identity, phase}, timed.end});
    ++written;
  });
  return written;
}

}  // namespace lmprof::probe::executorch
