// MNN runs a command by a virtual call on its Execution, and exports neither those classes nor the
// loop. Its own callbacks need a debug mode, which must be chosen before the load and slows every
// step. So for the length of a timed run, each command points at a stand-in that times the real
// Execution. A run that is not timed finds nothing changed.
#include "probe/engines/mnn/commands.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "facts/facts.h"
#include "probe/engines/mnn/engine.h"
#include "probe/engines/mnn/ops.h"
#include "probe/engines/mnn/schedule.h"
#include "probe/engines/mnn/symbols.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/ordered_clock.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/own_memory.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::mnn {

// A model has one for each command of a step. The next step has the same commands in the same
// order, so it finds their descriptions here.
struct StandIn {
  Execution as_execution;
  Execution* real;
  Command* command;
  std::uint64_t fingerprint;
  std::uint64_t identity;
  NameId device;  // 0 for the CPU
  Ticks begin;    // 0 unless it has run, and that is yet to be written
  Ticks end;
};

namespace {

constexpr std::size_t kMostCommands = 1 << 16;

struct CommandsState {
  Model* model;
  Id phase;
  Ticks begin;
  bool is_timed;
  bool is_encoder;
  void (*before_session)();
  std::size_t commands;  // so far in this phase
  bool is_running;
  // Work that a device was given, and that no hook on its API has timed.
  NameId busy_device;
  Ticks busy_since;
  bool sees_device;
};
constinit PerThread<CommandsState> thread_commands;

// A device may work on until its result is read, so its span lasts until the CPU's next op.
void end_opaque_work(Ticks time) {
  static constinit StaticName opaque{"opaque work"};
  const NameId device = std::exchange(thread_commands->busy_device, 0);
  if (device == 0 || thread_commands->sees_device) return;
  emit(abi::Priority::kPhase, time,
       abi::KernelRecord{.begin = thread_commands->busy_since,
                         .end = time,
                         .phase = thread_commands->phase,
                         .name = opaque.id(),
                         .device = device,
                         .backend = device,
                         .opaque = 1});
}

// The command only queues work. Where the device's API is hooked, its kernels get this op's name.
int queue_on_device(const StandIn& op, const Tensors* inputs, const Tensors* outputs) {
  CommandsState& thread = *thread_commands;
  if (std::exchange(thread.busy_device, op.device) == 0) thread.busy_since = now();
  const std::uint64_t timed_before = timed_operations();
  set_node(op.identity, 0);
  const int status = op.real->methods->execute(op.real, inputs, outputs);
  set_node(0, 0);
  if (timed_operations() != timed_before) thread.sees_device = true;
  return status;
}

void write_run(StandIn& op, Id phase, Ticks time) {
  if (const Ticks begin = std::exchange(op.begin, 0); begin != 0 && op.identity != 0)
    emit(abi::Priority::kKernel, time, abi::LateOpRecord{{begin, 0, op.identity, phase}, op.end});
}

// Only the call lies between the two readings of the clock. The op is written after the run.
[[gnu::hot]] int execute_timed(Execution* execution, const Tensors* inputs,
                               const Tensors* outputs) {
  StandIn& op = *reinterpret_cast<StandIn*>(execution);
  if (op.device != 0) return queue_on_device(op, inputs, outputs);
  if (op.begin != 0) write_run(op, thread_commands->phase, now());  // the command is listed twice
  if (thread_commands->busy_device != 0) end_opaque_work(now());
  op.begin = now_in_order();
  const int status = op.real->methods->execute(op.real, inputs, outputs);
  op.end = now_in_order();
  return status;
}

constexpr ExecutionMethods kStandInMethods{.execute = execute_timed};

bool can_read(Model& model, const Schedule& schedule) {
  using enum Model::Commands;
  if (model.commands == kUnchecked) {
    model.commands = schedule.has_known_layout() ? kReadable : kUnreadable;
    if (model.commands == kUnreadable)
      note_formatted(
          "This build of MNN %.32s lays out its commands in an unknown way, so its ops were not "
          "observed.",
          model.library.version);
  }
  if (model.commands == kReadable && model.stand_ins == nullptr)
    model.stand_ins = static_cast<StandIn*>(map_own_memory(kMostCommands * sizeof(StandIn)));
  return model.stand_ins != nullptr;
}

void place_stand_in(const ScheduledOp& origin, Command& command, const Place& place) {
  CommandsState& thread = *thread_commands;
  Execution* real = command.execution.object;
  if (real->methods == &kStandInMethods) return;  // the command is listed twice
  if (thread.commands == kMostCommands) return count_lost_kernels(1);
  StandIn& op = thread.model->stand_ins[thread.commands++];
  const std::uint64_t fingerprint =
      mix(fingerprint_of(origin, command) + place.backend, markers::op_generation());
  if (op.identity == 0 || op.fingerprint != fingerprint)
    op.identity = describe_command(origin, command, *thread.model, place, thread.phase);
  op = {{&kStandInMethods, real->flags, real->backend},
        real,
        &command,
        fingerprint,
        op.identity,
        place.device};
  command.execution.object = &op.as_execution;
}

void place_stand_ins(const Session* session) {
  Model& model = *thread_commands->model;
  const Schedule schedule(session, model.library);
  if (!can_read(model, schedule)) return;
  schedule.prefetch();
  schedule.all_of([&](const ScheduledOp& origin) {
    for (const Shared<Command>& command : origin.to_run.commands.elements()) {
      Place place = schedule.place_of(*command.object);
      place.is_encoder = thread_commands->is_encoder;
      place_stand_in(origin, *command.object, place);
    }
    return true;
  });
}

// Only the ops tell, so this looks at the first linear layer, at any level.
void record_weight_type(Model& model, const Session* session) {
  const std::string_view architecture = text_of(std::exchange(model.architecture, 0));
  const Schedule schedule(session, model.library);
  NameId type = 0;
  if (!schedule.has_plausible_ends()) return;
  schedule.all_of([&](const ScheduledOp& origin) {
    if (!Schedule::is_plausible(origin)) return false;
    for (const Shared<Command>& command : origin.to_run.commands.elements()) {
      if (type == 0)
        type = weight_type_of(*command.object, model, schedule.place_of(*command.object));
    }
    return type == 0;
  });
  if (type == 0) return;
  std::array<char, 96> description{};
  std::snprintf(description.data(), description.size(), "%s %s", architecture.data(),
                text_of(type).data());
  set_property(model.context, facts::kModelDescription, description.data());
}

bool is_session_followed() {
  if (thread_commands->before_session != nullptr)
    std::exchange(thread_commands->before_session, nullptr)();
  const Model* model = thread_commands->model;
  return model != nullptr && model->is_readable && !thread_commands->is_running;
}

void on_run(Call& call, const Session* session) {
  if (!is_session_followed()) return;
  CommandsState& thread = *thread_commands;
  if (thread.model->architecture != 0 && !thread.is_encoder)
    record_weight_type(*thread.model, session);
  if (!thread.is_timed) return;
  const Ticks begin = now();
  const std::size_t first = thread.commands;
  place_stand_ins(session);
  const Ticks placed = now();
  emit(abi::Priority::kDescription, placed, abi::CostRecord{placed - begin});
  charge_step((thread.commands - first) * op_costs::kEngineOp);
  thread.is_running = true;
  call.run();
  thread.is_running = false;
  const Ticks ran = now();
  for (std::size_t place = first; place < thread.commands; ++place) {
    StandIn& op = thread.model->stand_ins[place];
    op.command->execution.object = op.real;
    write_run(op, thread.phase, ran);
  }
}

// For each new size of batch, MNN works out shapes, lowers the ops and plans their memory.
void on_resize(Call& call) {
  static constinit StaticName resize{"resize"};
  if (!is_session_followed() || !thread_commands->is_timed) return;
  const Ticks begin = now();
  call.run();
  const Ticks end = now();
  emit(abi::Priority::kDescription, end,
       abi::SpanRecord{begin, end, thread_commands->phase, resize.id(), abi::SpanKind::kStep});
}

constexpr std::array kSessionTable = {
    hook<on_run>("_ZNK3MNN7Session3runEv"),
    hook<on_run>(
        "_ZNK3MNN7Session15runWithCallBackERKSt8functionIFbRKSt6vectorIPNS_6TensorESaIS4_EEPKNS_"
        "12OperatorInfoEEESF_b"),
    hook<on_run>(LMPROF_MNN_RUN_WITH_CALLBACK(LMPROF_MNN_LIBCXX)),
    hook<on_run>(LMPROF_MNN_RUN_WITH_CALLBACK(LMPROF_MNN_ANDROID)),
    hook<on_resize>("_ZN3MNN7Session6resizeEv"),
};

}  // namespace

constinit const HookTable kSessionHooks = kSessionTable;

void begin_commands(Model& model, Id phase, abi::PhaseDetail detail, bool is_encoder) {
  *thread_commands = {.model = &model,
                      .phase = phase,
                      .begin = now(),
                      .is_timed = detail == abi::PhaseDetail::kKernels,
                      .is_encoder = is_encoder};
}

void before_next_session(void (*begin)()) { thread_commands->before_session = begin; }

void end_commands(Ticks time) {
  static constinit StaticName unknown{"lmprof can't read the ops of this MNN"};
  end_opaque_work(time);
  const CommandsState ended = std::exchange(*thread_commands, {});
  if (ended.is_timed && !ended.model->has_readable_ops())
    emit(abi::Priority::kDescription, time,
         abi::SpanRecord{ended.begin, time, ended.phase, unknown.id(), abi::SpanKind::kUnobserved});
}

void free_stand_ins(Model& model) {
  if (StandIn* stand_ins = std::exchange(model.stand_ins, nullptr))
    unmap_own_memory(stand_ins, kMostCommands * sizeof(StandIn));
}

}  // namespace lmprof::probe::mnn
