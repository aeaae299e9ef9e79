// For experiments that wait until a device has cooled.
#pragma once

namespace lmprof::record {

// Prints "lmprof-celsius" and the hottest sensor's reading, or nothing if there is none.
int print_temperature();

}  // namespace lmprof::record
