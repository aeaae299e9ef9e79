// Reads the device's temperature once, for experiments that wait until it has cooled (--cool-to).
#pragma once

namespace lmprof::record {

// Prints "lmprof-celsius" and the hottest sensor's reading, or nothing if there is none.
int print_temperature();

}  // namespace lmprof::record
