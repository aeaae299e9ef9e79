// Where the server that a command starts will listen.
#pragma once

#include "experiment/bench/replay.h"

namespace lmprof::bench {

// Empty if the server is given no API key.
std::string api_key_of(const harness::Command& server);

// Returns several candidates if the default port depends on the server's release. Throws
// std::runtime_error.
std::vector<harness::Testbed::Address> addresses_of(const Request& request);

}  // namespace lmprof::bench
