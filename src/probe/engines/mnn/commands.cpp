// MNN runs a command by a virtual call on its Execution, and exports neither those classes nor the
// loop. Its own callbacks need a debug mode, which must be chosen before the load and slows every
// step. So for the length of a timed run, each command points at a stand-in that times the real
// Execution. A run that is not timed finds nothing changed.
#include "probe/engines/mnn/commands.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "probe/engines/mnn/engine.h"
#include "probe/engines/mnn/ops.h"
#include "probe/engines/mnn/symbols.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/own_memory.h"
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
};

namespace {

constexpr std::size_t kMostCommands = 1 << 16;

struct ThreadState {
  Model* model;
  Id phase;
  bool is_encoder;
  void (*before_session)();
  std::size_t commands;  // so far in this phase
  bool is_running;
  // Work that a device was given, and that no hook on its API has timed.
  NameId busy_device;
  Ticks busy_since;
  bool sees_device;
};
thread_local constinit ThreadState this_thread{};

// A device may work on until its result is read, so its span lasts until the CPU's next op.
void end_opaque_work(Ticks time) {
  static constinit StaticName opaque{"opaque work"};
  const NameId device = std::exchange(this_thread.busy_device, 0);
  if (device == 0 || this_thread.sees_device) return;
  emit(abi::Priority::kPhase, time,
       abi::KernelRecord{.begin = this_thread.busy_since,
                         .end = time,
                         .phase = this_thread.phase,
                         .name = opaque.id(),
                         .device = device,
                         .backend = device,
                         .opaque = 1});
}

// The command only queues work. Where the device's API is hooked, its kernels get this op's name.
int queue_on_device(const StandIn& op, const Tensors* inputs, const Tensors* outputs) {
  ThreadState& thread = this_thread;
  if (std::exchange(thread.busy_device, op.device) == 0) thread.busy_since = now();
  const std::uint64_t timed_before = timed_operations();
  set_node(op.identity, 0);
  const int status = op.real->methods->execute(op.real, inputs, outputs);
  set_node(0, 0);
  if (timed_operations() != timed_before) thread.sees_device = true;
  return status;
}

[[gnu::hot]] int execute_timed(Execution* execution, const Tensors* inputs,
                               const Tensors* outputs) {
  const StandIn& op = *reinterpret_cast<StandIn*>(execution);
  if (op.device != 0) return queue_on_device(op, inputs, outputs);
  const Ticks begin = now();
  if (this_thread.busy_device != 0) end_opaque_work(begin);
  const int status = op.real->methods->execute(op.real, inputs, outputs);
  if (op.identity != 0)
    emit(abi::Priority::kKernel, now(), abi::OpRecord{begin, 0, op.identity, this_thread.phase});
  return status;
}

constexpr ExecutionMethods kStandInMethods{.execute = execute_timed};

// A pipeline's ops, whose size depends on the C++ library.
class Schedule {
 public:
  Schedule(const Pipeline& pipeline, const Library& library)
      : bytes_(reinterpret_cast<const Vector<const std::byte>*>(
            reinterpret_cast<const std::byte*>(&pipeline + 1) + library.map_bytes())),
        stride_(sizeof(ScheduledOp) + library.map_bytes() + ScheduledOp::kBytesBehindMap) {}

  // Visits those that will run, for as long as `visit` returns true.
  template <class Visit>
  bool all_of(Visit visit) const {
    for (const std::byte* next = bytes_->first; next != bytes_->last; next += stride_) {
      const auto& op = *reinterpret_cast<const ScheduledOp*>(next);
      if (op.kind != ScheduledOp::kConstant && !visit(op)) return false;
    }
    return true;
  }

  // Follows every pointer that a timed run will, but asks first whether it may.
  bool has_known_layout() const {
    const auto is_command = [](const Shared<Command>& shared) {
      const Command* command = shared.object;
      return is_readable(command) && is_plausible_op(command->op) &&
             are_plausible(command->inputs) && are_plausible(command->outputs) &&
             is_readable(command->execution.object) &&
             is_readable(command->execution.object->methods) &&
             is_readable(command->execution.object->backend);
    };
    return is_plausible(*bytes_) && bytes_->elements().size() % stride_ == 0 &&
           all_of([&](const ScheduledOp& op) {
             return is_plausible_op(op.op) && is_plausible(op.to_run.commands) &&
                    std::ranges::all_of(op.to_run.commands.elements(), is_command);
           });
  }

 private:
  const Vector<const std::byte>* bytes_;
  std::size_t stride_;
};

// `type` is an MNNForwardType.
Place place_for(std::int32_t type) {
  constexpr std::int32_t kCpuExtension = 13;  // AVX2, or on Arm, 16-bit floats
#if defined(__aarch64__)
  constexpr bool kExtensionHasHalves = true;
#else
  constexpr bool kExtensionHasHalves = false;
#endif
  static constinit StaticName cpu{"CPU"};
  if (type == 0 || type == kCpuExtension)
    return {cpu.id(), 0, kExtensionHasHalves && type == kCpuExtension, this_thread.is_encoder};
  constexpr std::array<std::string_view, 11> kNames = {
      "", "Metal", "CUDA", "OpenCL", "", "NPU", "OpenGL", "Vulkan", "", "", "Hexagon"};
  const auto index = static_cast<std::size_t>(type);
  const NameId name =
      intern(index < kNames.size() && !kNames[index].empty() ? kNames[index] : "NPU");
  return {name, name, false, this_thread.is_encoder};
}

bool can_read(Model& model, const Schedule& schedule) {
  using enum Model::Schedule;
  if (model.schedule == kUnchecked) {
    model.schedule = schedule.has_known_layout() ? kReadable : kUnreadable;
    if (model.schedule == kUnreadable)
      note_formatted(
          "This build of MNN %.32s lays out its commands in an unknown way, so its ops were not "
          "observed.",
          model.library.version);
  }
  if (model.schedule == kReadable && model.stand_ins == nullptr)
    model.stand_ins = static_cast<StandIn*>(map_own_memory(kMostCommands * sizeof(StandIn)));
  return model.stand_ins != nullptr;
}

void place_stand_in(const ScheduledOp& origin, Command& command, const Place& place) {
  ThreadState& thread = this_thread;
  Execution* real = command.execution.object;
  if (real->methods == &kStandInMethods) return;  // the command is listed twice
  if (thread.commands == kMostCommands) return count_lost_kernels(1);
  StandIn& op = thread.model->stand_ins[thread.commands++];
  const std::uint64_t fingerprint = fingerprint_of(origin, command) + place.backend;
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

// A module's session has one pipeline.
void place_stand_ins(const Session* session) {
  Model& model = *this_thread.model;
  std::array<std::int32_t, 64> backend_types{};
  model.library.ask_session(session, InfoCode::kBackends, backend_types.data());
  const Pipeline& pipeline = *model.library.pipeline_of(session, 0);
  const Schedule schedule(pipeline, model.library);
  if (!can_read(model, schedule)) return;
  const Place chosen = place_for(backend_types[0]);
  const Place fallback = place_for(0);
  schedule.all_of([&](const ScheduledOp& origin) {
    for (const Shared<Command>& shared : origin.to_run.commands.elements()) {
      const bool fell_back = shared.object->execution.object->backend == pipeline.fallback.object;
      place_stand_in(origin, *shared.object, fell_back ? fallback : chosen);
    }
    return true;
  });
}

bool is_session_timed() {
  if (this_thread.before_session != nullptr) std::exchange(this_thread.before_session, nullptr)();
  return this_thread.model != nullptr && !this_thread.is_running;
}

void on_run(Call& call, const Session* session) {
  if (!is_session_timed()) return;
  ThreadState& thread = this_thread;
  const Ticks begin = now();
  const std::size_t first = thread.commands;
  place_stand_ins(session);
  const Ticks placed = now();
  emit(abi::Priority::kDescription, placed, abi::CostRecord{placed - begin});
  charge_step((thread.commands - first) * op_costs::kEngineOp);
  thread.is_running = true;
  call.run();
  thread.is_running = false;
  for (std::size_t place = first; place < thread.commands; ++place) {
    const StandIn& op = thread.model->stand_ins[place];
    op.command->execution.object = op.real;
  }
}

// For each new size of batch, MNN works out shapes, lowers the ops and plans their memory.
void on_resize(Call& call) {
  static constinit StaticName resize{"resize"};
  if (!is_session_timed()) return;
  const Ticks begin = now();
  call.run();
  const Ticks end = now();
  emit(abi::Priority::kDescription, end,
       abi::SpanRecord{begin, end, this_thread.phase, resize.id(), abi::SpanKind::kStep});
}

constexpr std::array kHooks = {
    hook<on_run>("_ZNK3MNN7Session3runEv"),
    hook<on_run>(
        "_ZNK3MNN7Session15runWithCallBackERKSt8functionIFbRKSt6vectorIPNS_6TensorESaIS4_EEPKNS_"
        "12OperatorInfoEEESF_b"),
    hook<on_run>(LMPROF_MNN_RUN_WITH_CALLBACK(LMPROF_MNN_LIBCXX)),
    hook<on_run>(LMPROF_MNN_RUN_WITH_CALLBACK(LMPROF_MNN_ANDROID)),
    hook<on_resize>("_ZN3MNN7Session6resizeEv"),
};

}  // namespace

constinit const HookTable kSessionHooks = kHooks;

void begin_commands(Model& model, Id phase, bool is_encoder) {
  this_thread = {.model = &model, .phase = phase, .is_encoder = is_encoder};
}

void before_next_session(void (*begin)()) { this_thread.before_session = begin; }

void end_commands(Ticks time) {
  end_opaque_work(time);
  this_thread = {};
}

void free_stand_ins(Model& model) {
  if (StandIn* stand_ins = std::exchange(model.stand_ins, nullptr))
    unmap_own_memory(stand_ins, kMostCommands * sizeof(StandIn));
}

}  // namespace lmprof::probe::mnn
