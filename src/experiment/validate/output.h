// The result of `lmprof validate`, as text or as JSON.
#pragma once

#include <ostream>

#include "experiment/validate/validation.h"

namespace lmprof::validate {

void write_text(std::ostream& out, const Validation& validation);
void write_json(std::ostream& out, const Validation& validation);

}  // namespace lmprof::validate
