// Cleans a power log's samples, and throws std::runtime_error if they can't be one device's power.
#pragma once

#include "import/power_log.h"

namespace lmprof::import {

// Drops readings that were out of range, for which meters write a huge number such as 9.9E+37.
void drop_overloads(Samples& samples);

// A battery's log may give discharge as negative. The few samples of the other sign are
// dropped, and more than a few are refused.
void make_positive(Samples& samples);

// The median interval in seconds between neighbouring samples whose times differ. 0 if none do.
double usual_step(const Samples& samples);

// Refuses samples, in the file's order, that alternate between several devices: their mean would be
// reported as the total. `may_list_devices` says that the header suggests such a log.
void refuse_mixed_signals(const Samples& samples, bool may_list_devices);

}  // namespace lmprof::import
