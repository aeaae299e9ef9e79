// Where the server that a command starts will listen.
#pragma once

#include "experiment/bench/replay.h"

namespace lmprof::bench {

// The value of the server's flag, or else of its variable.
std::optional<std::string> server_setting(const lab::Command& command, const std::string& flag,
                                          const char* variable);

// Several where the port depends on the server's release. Throws std::runtime_error.
std::vector<lab::Site::Address> addresses_of(const Request& request);

}  // namespace lmprof::bench
