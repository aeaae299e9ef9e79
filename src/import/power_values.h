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

// Throws std::runtime_error if the samples, in the file's order, are of several devices that take
// turns. Their mean would pass for their sum. `may_list_devices` if the header reads like that.
void refuse_mixed_signals(const Samples& samples, bool may_list_devices);

}  // namespace lmprof::import
