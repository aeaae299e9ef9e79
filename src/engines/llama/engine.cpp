// llama.cpp and its programs. Its ops are ggml's.
#include "engines/ggml/outlook.h"
#include "engines/llama/parts.h"

namespace lmprof::engines::llama {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("llama_decode") && !program.has_slot("llama_process")) return std::nullopt;
  return ggml::outlook_for(program, "llama.cpp", true);
}

}  // namespace

Engine describe() {
  return {
      .name = "llama.cpp",
      .libraries = {"libllama", "libmtmd"},
      .examine = examine,
      .find_invocation = find_invocation,
      .is_program = is_program,
      .number_flags = {"-n",  "-t",  "-tb", "-td", "-c",   "-cd",    "-b",        "-ub",  "-s",
                       "-d",  "-pg", "-np", "-ns", "-ngl", "-ngld",  "-npp",      "-ntg", "-npl",
                       "-mg", "-ts", "-fa", "-Cr", "-Crb", "-ncmoe", "--n-prompt"},
      .private_flags = {"-p", "-sys", "-r", "-hft"},
      .prompt_flags = {"-p", "--prompt"},
      .thread_flags = {"-t", "--threads"},
      .asks_for_gpu = asks_for_gpu,
      .make_benchmark_plan = make_benchmark_plan,
      .advise = advise,
      .parameters_for = parameters_for,
      .server = Server{{kOlderPort, kPort}, "LLAMA_ARG_PORT", "LLAMA_API_KEY"},
      .can_switch_hooks = true,
      .timers_in = timers_in};
}

}  // namespace lmprof::engines::llama
