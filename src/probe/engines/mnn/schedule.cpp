// Finds a session's ops and its back end, and checks that they have the layout in layout.h.
#include "probe/engines/mnn/schedule.h"

#include <algorithm>

namespace lmprof::probe::mnn {
namespace {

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
    return {cpu.id(), 0, kExtensionHasHalves && type == kCpuExtension};
  constexpr std::array<std::string_view, 11> kNames = {
      "", "Metal", "CUDA", "OpenCL", "", "NPU", "OpenGL", "Vulkan", "", "", "Hexagon"};
  const auto index = static_cast<std::size_t>(type);
  const NameId name =
      intern(index < kNames.size() && !kNames[index].empty() ? kNames[index] : "NPU");
  return {name, name, false};
}

// The empty statement keeps the compiler from dropping a loop that does nothing else.
void fetch_soon(const auto*... addresses) {
  (__builtin_prefetch(addresses), ...);
  asm volatile("");
}

Place chosen_place(const Session* session, const Library& library) {
  std::array<std::int32_t, 64> types{};  // one for each pipeline
  library.ask_session(session, InfoCode::kBackends, types.data());
  return place_for(types[0]);
}

}  // namespace

// A module's session has one pipeline.
Schedule::Schedule(const Session* session, const Library& library)
    : pipeline_(library.pipeline_of(session, 0)),
      ops_(reinterpret_cast<const Vector<const std::byte>*>(
          reinterpret_cast<const std::byte*>(pipeline_ + 1) + library.map_bytes())),
      stride_(sizeof(ScheduledOp) + library.map_bytes() + ScheduledOp::kBytesBehindMap),
      chosen_(chosen_place(session, library)),
      fallback_(place_for(0)) {}

bool Schedule::has_plausible_ends() const {
  return mnn::is_plausible(*ops_) && ops_->elements().size() % stride_ == 0;
}

// Each pass follows only the pointers that the one before has asked for.
void Schedule::prefetch() const {
  const auto each_command = [&](auto visit) {
    all_of([&](const ScheduledOp& op) {
      for (const Shared<Command>& command : op.to_run.commands.elements()) visit(*command.object);
      return true;
    });
  };
  const auto each_tensor = [&](auto visit) {
    each_command([&](const Command& command) {
      for (const Tensor* tensor : command.inputs.elements()) visit(*tensor);
      for (const Tensor* tensor : command.outputs.elements()) visit(*tensor);
    });
  };
  all_of([](const ScheduledOp& op) {
    fetch_soon(op.to_run.commands.first);
    return true;
  });
  each_command([](const Command& command) { fetch_soon(&command.op, &command.execution); });
  each_command([](const Command& command) {
    fetch_soon(command.op, command.inputs.first, command.outputs.first, command.execution.object);
  });
  each_tensor([](const Tensor& tensor) { fetch_soon(&tensor.rank, &tensor.axes); });
  each_tensor([](const Tensor& tensor) { fetch_soon(tensor.axes); });
}

bool Schedule::is_plausible(const ScheduledOp& op) {
  const auto is_command = [](const Shared<Command>& shared) {
    const Command* command = shared.object;
    return is_readable(command) && is_plausible_op(command->op) && are_plausible(command->inputs) &&
           are_plausible(command->outputs) && is_readable(command->execution.object) &&
           is_readable(command->execution.object->methods) &&
           is_readable(command->execution.object->backend);
  };
  return is_plausible_op(op.op) && mnn::is_plausible(op.to_run.commands) &&
         std::ranges::all_of(op.to_run.commands.elements(), is_command);
}

}  // namespace lmprof::probe::mnn
