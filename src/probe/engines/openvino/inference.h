// What the hooks on the tokenizer need to know about the calling thread's inferences.
#pragma once

#include "probe/runtime/session.h"

namespace lmprof::probe::openvino {

// Whether an inference that this thread has started is yet to be waited for.
bool is_streaming();
Id last_sampled_context();

}  // namespace lmprof::probe::openvino
