// Describes LiteRT-LM, its `litert-lm` command, and the ops of LiteRT's interpreter. Most ops run
// in the XNNPACK delegate, and are described in engines/xnnpack.
#include "engines/engine.h"

#include "facts/facts.h"

namespace lmprof::engines::litert {
namespace {

constexpr char kLibrary[] = "liblitert-lm";
constexpr char kThreadFlag[] = "--cpu-thread-count";

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("litert_lm_engine_create")) return std::nullopt;
  return Outlook{"LiteRT-LM", "phases with token counts, and every op"};
}

bool is_program(std::string_view name) { return name == "litert-lm"; }

std::optional<Invocation> find_invocation(const Words& command) {
  for (std::size_t place = 0; place + 1 < command.size(); ++place) {
    const std::string& word = command[place];
    const std::string& subcommand = command[place + 1];
    if (!is_program(word.substr(word.rfind('/') + 1))) continue;
    if (subcommand == "benchmark") return Invocation{place, true, {"-p", "-d"}};
    if (subcommand == "run" || subcommand == "serve") return Invocation{place, true};
  }
  return std::nullopt;
}

// `litert-lm serve` takes its settings from a file.
bool takes_flags(const Setup& setup) {
  const std::optional<Invocation> found = find_invocation(setup.command);
  return found && setup.command[found->place + 1] != "serve";
}

// ggml has some of the others' names too, such as ADD, and gives them the same meaning.
std::optional<OpTraits> node_traits(std::string_view op, std::string_view /*node*/) {
  if (op == "FULLY_CONNECTED") return OpTraits{.multiplies = true, .belongs_on_gpu = true};
  if (op == "BATCH_MATMUL")
    return OpTraits{.multiplies = true, .attends = true, .belongs_on_gpu = true};
  if (op == "EMBEDDING_LOOKUP") return OpTraits{.looks_up_embeddings = true};
  return std::nullopt;
}

std::string advise(const Remedy& remedy, const Setup& setup) {
  const std::string count = std::to_string(remedy.threads);
  const std::string threads = takes_flags(setup) ? std::string(kThreadFlag) + " " + count
                                                 : "Backend.CPU(thread_count=" + count + ")";
  switch (remedy.change) {
    case Change::kFewerThreads:
    case Change::kMoreThreads:
      return "Try " + threads + ".";
    case Change::kLeaveACore:
      return remedy.threads > 0 ? "Stop the other work, or leave it a core with " + threads + "."
                                : "";
    case Change::kBigCoresOnly:
      return "Start it with `taskset -c " + remedy.cpus + "`, and " + threads + ".";
    case Change::kLessPadding:
      return "A prompt is padded to the length of one of the model's prefill signatures. Export it "
             "with shorter ones too, as in `litert-torch export_hf --prefill_lengths=8,32,128`.";
    case Change::kSmallerCache:
    case Change::kShorterContext:
    case Change::kSwitchAttention:
      return "Attention works through the whole cache, whose length is in the model. Export it "
             "with a --cache_length that just holds the longest text that you expect.";
    case Change::kLargerBatches:
      return "Export the model with a longer prefill signature, as with --prefill_lengths=128,512.";
    case Change::kPromptCache:
      return "Keep one Conversation from turn to turn, or clone a session that holds the shared "
             "start.";
    case Change::kKeepLoaded:
      return "Keep one Engine, and make a Conversation for each use.";
    case Change::kCpuOnly:
      return takes_flags(setup) ? "Try --backend cpu." : "Try Backend.CPU().";
    default:
      return {};
  }
}

std::vector<Parameter> parameters_for(Change change, const Setup& setup) {
  const bool is_about_gpu = change == Change::kCpuOnly || change == Change::kLargerGpuWork ||
                            change == Change::kGetGpuBackend || change == Change::kMoreOnGpu;
  if (!is_about_gpu || !takes_flags(setup)) return {};
  const char* in_effect = setup.fact(facts::kProviders) == "GPU" ? "gpu" : "cpu";
  return {{"backend", {"--backend"}, in_effect, {"gpu", "cpu"}}};
}

}  // namespace

Engine describe() {
  return {.name = "LiteRT-LM",
          .is_seen_in_python = true,
          .is_seen_through_library = true,
          .libraries = {kLibrary},
          .attachable_libraries = {kLibrary},
          .examine = examine,
          .find_invocation = find_invocation,
          .is_program = is_program,
          .number_flags = {kThreadFlag, "--decode-tokens", "--max-num-tokens", "--prefill-tokens",
                           "--runs"},
          .private_flags = {"--huggingface-token"},
          .prompt_flags = {"--prompt"},
          .thread_flags = {kThreadFlag},
          .ops = {.traits_of = node_traits},
          .cpu_providers = {"CPU", "XNNPACK"},
          .advise = advise,
          .parameters_for = parameters_for};
}

}  // namespace lmprof::engines::litert
