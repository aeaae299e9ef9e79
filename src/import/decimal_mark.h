// Whether "1,250" is a little over one, or over a thousand. A logger may write each column its own
// way, so each is judged by itself.
#pragma once

#include "import/columns.h"

namespace lmprof::import {

// `unit` is the one that the column is read in. Throws std::runtime_error rather than guess.
char choose_decimal_mark(const Column& column, Unit unit, const Columns& all, char delimiter);

}  // namespace lmprof::import
