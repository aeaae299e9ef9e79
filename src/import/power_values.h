// Judges a log's samples as a whole. What throws, throws std::runtime_error.
#pragma once

#include "import/power_log.h"

namespace lmprof::import {

// Meters write a huge number, such as 9.9E+37, for a reading that is out of range.
void drop_overloads(Samples& samples);

// A battery's log may count what leaves it as negative. The few samples of the other sign are
// dropped, and more than a few are refused.
void make_positive(Samples& samples);

// The median, in seconds, between neighbours whose times differ. 0 if none do.
double usual_step(const Samples& samples);

}  // namespace lmprof::import
