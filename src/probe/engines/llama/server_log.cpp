// Hooks the function behind llama-server's log, and reads two numbers of one message.
#include "probe/engines/llama/server_log.h"

#include <utility>

#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/sequences.h"

namespace lmprof::probe::llama {
namespace {

// By slot.
constinit std::array<std::atomic<std::uint32_t>, kMaxSequences> tasks{};

void on_log(Call& /*call*/, void* /*log*/, int /*level*/, const char* format, int /*width*/,
            const char* /*function*/, int slot, int task) {
  constexpr std::string_view kStart = "slot %12.*s: id %2d | task %d | processing task";
  if (format != nullptr && std::string_view(format).starts_with(kStart) && slot >= 0 &&
      std::cmp_less(slot, tasks.size()) && task >= 0)
    tasks[static_cast<std::size_t>(slot)] = static_cast<std::uint32_t>(task) + 1;
}

constexpr auto kServerLogTable = [] {
  std::array hooks = {hook<on_log>("_Z14common_log_addP10common_log14ggml_log_levelPKcz")};
  hooks[0].is_optional = true;
  return hooks;
}();

}  // namespace

constinit const HookTable kServerLogHooks = kServerLogTable;

std::uint32_t take_task_of(SequenceId slot) {
  return tasks[static_cast<std::uint32_t>(slot) % tasks.size()].exchange(0);
}

}  // namespace lmprof::probe::llama
