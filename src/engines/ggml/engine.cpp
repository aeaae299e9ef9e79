// Describes ggml, the tensor library under llama.cpp, whisper.cpp, ollama and other programs.
#include <algorithm>
#include <array>

#include "engines/ggml/ops.h"
#include "engines/ggml/outlook.h"

namespace lmprof::engines::ggml {
namespace {

constexpr char kRebuild[] =
    "build it without link-time optimisation and don't strip it, or build it with shared libraries "
    "(-DBUILD_SHARED_LIBS=ON) and without -Bsymbolic";

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (can_hook(program, "ggml_backend_graph_compute_async") ||
      can_hook(program, "ggml_graph_compute"))
    return outlook_for(program, "ggml", false);
  if (!program.mentions("GGML_ASSERT")) return std::nullopt;
  return Outlook{"ggml, linked into the program",
                 "only its functions and GPU work, since it can't be hooked", kRebuild};
}

}  // namespace

// As probe/engines/ggml/static_build.cpp decides, but without looking at the instructions.
bool can_hook(const ProgramFiles& program, const std::string& symbol) {
  const auto has = [&](const std::string& part) {
    return program.symbol_names.find(part) != std::string::npos;
  };
  constexpr std::array kObstacles = {"runtime.main", "<artificial>", "ld-temp.o", ".lto_priv."};
  return program.has_slot(symbol.c_str()) ||
         (has(symbol + '\0') && has("ggml_type_name") && std::ranges::none_of(kObstacles, has));
}

Outlook outlook_for(const ProgramFiles& program, const std::string& engine, bool has_phases) {
  constexpr std::string_view kPrefix = "libggml-";
  Outlook outlook{.engine = engine};
  for (const std::string& file : program.libraries) {
    if (!file.starts_with(kPrefix)) continue;
    const std::string rest = file.substr(kPrefix.size());
    const std::string backend = rest.substr(0, rest.find_first_of(".-"));
    if (backend != "base" && std::ranges::count(outlook.backends, backend) == 0)
      outlook.backends.push_back(backend);
  }
  if (can_hook(program, "ggml_cpu_extra_compute_forward")) {
    outlook.detail = has_phases ? "phases with token counts, and every op on every thread"
                                : "each graph as a phase, and every op on every thread";
  } else {
    outlook.detail = std::string(has_phases ? "phases, but " : "") +
                     "no ops on the CPU, since this ggml has no per-op call to hook";
    outlook.fix = kRebuild;
  }
  return outlook;
}

Engine describe() {
  return {.name = "ggml",
          .is_seen_through_library = true,
          .environment = {{"GGML_VK_DEBUG_MARKERS", "1"}},  // makes ggml name its Vulkan pipelines
          .libraries = {"libggml"},
          .plugins = {{"libggml.so", "libggml-"}},
          .renamable_symbols = "ggml_",
          .attachable_libraries = {"libggml"},
          .examine = examine,
          .ops = kOps};
}

}  // namespace lmprof::engines::ggml
