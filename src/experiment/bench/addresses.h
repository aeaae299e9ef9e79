// Where the server that a command starts will listen.
#pragma once

#include "experiment/bench/replay.h"

namespace lmprof::bench {

// Empty if it needs none.
std::string api_key_of(const harness::Command& server);

// Several where the port depends on the server's release. Throws std::runtime_error.
std::vector<harness::Testbed::Address> addresses_of(const Request& request);

}  // namespace lmprof::bench
