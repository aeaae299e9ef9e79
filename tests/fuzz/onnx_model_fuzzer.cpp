// The ONNX file that the probe reads inside the engine's process.
#include <algorithm>

#include "fuzz/input.h"
#include "probe/engines/onnxruntime/model_file.h"

namespace lmprof::fuzz {

void try_input(std::string_view input) {
  using namespace probe::onnxruntime;
  ModelFile file;
  file.read(MemoryFile(input).path().c_str());
  require(std::ranges::is_sorted(file.nodes(), {}, &ModelNode::name), "nodes are in order");
  for (const ModelNode& node : file.nodes()) {
    if (node.op == ModelNode::Op::kMatMulNBits) require(node.blocks() > 0, "weights have blocks");
    require(node.window == 0 || node.window == file.window(), "there is one length of window");
  }
}

}  // namespace lmprof::fuzz
