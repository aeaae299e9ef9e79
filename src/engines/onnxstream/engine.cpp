// Describes OnnxStream's Stable Diffusion program.
#include "engines/engine.h"

namespace lmprof::engines::onnxstream {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.mentions("DiskPrefetchWeightsProvider::")) return std::nullopt;
  return Outlook{"OnnxStream", "diffusion steps, and with --ops-printf every op"};
}

}  // namespace

Engine describe() { return {.name = "OnnxStream", .examine = examine}; }

}  // namespace lmprof::engines::onnxstream
