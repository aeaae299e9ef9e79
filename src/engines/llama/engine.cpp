// Describes llama.cpp and its programs. Its ops are described in engines/ggml.
#include "engines/ggml/outlook.h"
#include "engines/llama/parts.h"

namespace lmprof::engines::llama {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!ggml::can_hook(program, "llama_decode") && !ggml::can_hook(program, "llama_process") &&
      !program.has_slot("_ZN13llama_context6decodeERK11llama_batch"))
    return std::nullopt;
  return ggml::outlook_for(program, "llama.cpp", true);
}

// Flags whose numbers a trace may keep, though their names don't show that they are settings.
Words other_short_flags() {
  // clang-format off
  return {
      "-Cb", "-Cbd", "-Cd", "-Crbd", "-Crd", "-bf", "-bs", "-cb", "-cl", "-cmoe", "-cmoed",
      "-cnv", "-co", "-ctk", "-ctkd", "-ctv", "-ctvd", "-dev", "-devd", "-dio", "-dr", "-embd",
      "-fit", "-fitt", "-gan", "-gaw", "-hf", "-hfd", "-hff", "-hffv", "-hfr", "-hfrd", "-hfrv",
      "-hfv", "-if", "-jf", "-kvo", "-kvu", "-lcd", "-lcs", "-lv", "-md", "-mli", "-mm", "-mmp",
      "-mmu", "-mu", "-mv", "-ndio", "-nkvo", "-no-cnv", "-no-kvu", "-nocb", "-nopo", "-nr",
      "-oe", "-ot", "-otd", "-pps", "-ptc", "-rea", "-sm", "-sp", "-sps", "-st", "-sysf", "-tgs"};
  // clang-format on
}

Words number_flags() {
  // clang-format off
  return {
      "-Cr", "-Crb", "-b", "-c", "-cd", "-cpent", "-cram", "-ctxcp", "-d", "-dt", "-fa", "-fitc",
      "-mg", "-n", "-ncmoe", "-ncmoed", "-ngl", "-ngld", "-np", "-npl", "-npp", "-ns", "-ntg",
      "-pg", "-s", "-t", "-tb", "-tbd", "-td", "-to", "-ts", "-ub", "--adaptive-decay",
      "--adaptive-target", "--defrag-thold", "--dry-base", "--dry-multiplier", "--dynatemp-exp",
      "--dynatemp-range", "--embd-normalize", "--mirostat", "--mirostat-ent", "--mirostat-lr",
      "--n-prompt", "--predict", "--reasoning-budget", "--rope-freq-base", "--rope-freq-scale",
      "--rope-scale", "--swa-checkpoints", "--timeout", "--typical", "--typical-p",
      "--xtc-probability", "--xtc-threshold", "--yarn-attn-factor", "--yarn-beta-fast",
      "--yarn-beta-slow", "--yarn-ext-factor"};
  // clang-format on
}

}  // namespace

Engine describe() {
  return {.name = "llama.cpp",
          .libraries = {"libllama", "libmtmd", "librnllama"},
          .attachable_libraries = {"libllama", "librnllama"},
          .examine = examine,
          .find_invocation = find_invocation,
          .is_program = is_program,
          .number_flags = number_flags(),
          .private_flags = {"-p", "-sys", "-r", "-hft"},
          .other_short_flags = other_short_flags(),
          .prompt_flags = {"-p", "--prompt"},
          .thread_flags = {"-t", "--threads"},
          .asks_for_gpu = asks_for_gpu,
          .make_benchmark_plan = make_benchmark_plan,
          .advise = advise,
          .parameters_for = parameters_for,
          .server = Server{{kOlderPort, kPort}, "LLAMA_ARG_PORT", "LLAMA_API_KEY"},
          .model_files = model_files(),
          .can_switch_hooks = true,
          .timers_in = timers_in};
}

}  // namespace lmprof::engines::llama
