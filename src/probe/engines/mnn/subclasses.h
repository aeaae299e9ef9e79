// MNN gives a model with images or audio a subclass of Llm. Its virtual table is not exported, so
// the patcher can't find it.
#pragma once

#include "probe/engines/mnn/layout.h"

namespace lmprof::probe::mnn {

// Gives the object's class the hooks that Llm's table has. `llm_function` is any of Llm's.
void hook_class_of(const Llm* llm, const void* llm_function);
bool is_class_hooked(const Llm* llm);

}  // namespace lmprof::probe::mnn
