// Describes ollama's server. Its ops are described in engines/ggml.
#include "engines/engine.h"

namespace lmprof::engines::ollama {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (program.name != "ollama") return std::nullopt;
  return Outlook{"ollama", "on the CPU, phases with token counts and every op of its runners"};
}

std::optional<Invocation> find_invocation(const Words& command) {
  for (std::size_t place = 0; place < command.size(); ++place) {
    if (command[place] == "ollama" || command[place].ends_with("/ollama")) return Invocation{place};
  }
  return std::nullopt;
}

std::string advise(const Remedy& remedy, const Setup& /*setup*/) {
  switch (remedy.change) {
    case Change::kMoreThreads:
    case Change::kFewerThreads:
      return "Try the option num_thread " + std::to_string(remedy.threads) + ".";
    case Change::kSameSettings:
      return "Send the same num_ctx and other options with every request.";
    case Change::kKeepLoaded:
      return "Send the same options, such as num_ctx, with every request. Raise keep_alive, and "
             "OLLAMA_MAX_LOADED_MODELS if models take turns.";
    case Change::kLargerBatches:
      return "Try the option num_batch 512.";
    case Change::kMoreSlots:
      return "Try OLLAMA_NUM_PARALLEL=" + std::to_string(remedy.slots) +
             ", or see what sends the other requests.";
    case Change::kBatchRequests:
      return "If they don't depend on each other, send several at once, and set "
             "OLLAMA_NUM_PARALLEL.";
    case Change::kSmallerBatches:
      return "Try the option num_batch " + std::to_string(kSmallBatch) + ".";
    default:
      return {};
  }
}

}  // namespace

Engine describe() {
  return {.name = "ollama",
          .examine = examine,
          .find_invocation = find_invocation,
          .starts_other_engines = true,  // llama.cpp's own server, from 0.30 on
          .advise = advise,
          .server = Server{.ports = {11434}}};
}

}  // namespace lmprof::engines::ollama
