// Describes TVM's virtual machine, as MLC-LLM drives it.
#include "engines/engine.h"

namespace lmprof::engines::tvm {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("TVMFFIFunctionGetGlobal")) return std::nullopt;
  return Outlook{
      "TVM",
      "each operator, and phases with token counts if the model's functions have MLC's names"};
}

}  // namespace

Engine describe() {
  return {.name = "TVM",
          .is_seen_through_library = true,
          .libraries = {"libtvm", "libmlc"},
          .examine = examine};
}

}  // namespace lmprof::engines::tvm
