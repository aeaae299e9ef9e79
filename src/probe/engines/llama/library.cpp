#include "probe/engines/llama/library.h"

namespace lmprof::probe::llama {

Library::Library(const void* any_function) : module(module_containing(any_function)) {
  bind(module, "llama_get_model", model_of);
  bind(module, "llama_get_memory", memory_of);
  bind(module, "llama_memory_seq_pos_max", last_position);
  bind(module, "llama_synchronize", synchronize);
}

}  // namespace lmprof::probe::llama
