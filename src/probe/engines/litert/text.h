// Tells the hooks on the tokenizers which model their text is for.
#pragma once

#include "probe/runtime/session.h"

namespace lmprof::probe::litert {

// For what this thread detokenizes from now on.
void set_context_of_text(Id context);

}  // namespace lmprof::probe::litert
