// Describes PyTorch, with Hugging Face's transformers.
#include "engines/engine.h"

namespace lmprof::engines::torch {

Engine describe() {
  return {
      .name = "PyTorch", .is_seen_in_python = true, .attachable_libraries = {"libtorch_python"}};
}

}  // namespace lmprof::engines::torch
