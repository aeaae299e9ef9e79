// Times a command without recording it, for `lmprof validate` on a device. A time taken by lmprof
// would hold the connection's delays, and a device's shell has no clock that is fine enough.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lmprof::record {

// Runs the command, writes the nanoseconds that it took to `result`, and gives its exit code. With
// `has_lifeline`, the command is stopped when standard input closes. Otherwise it gets that input.
int run_with_stopwatch(const std::vector<std::string>& command, const std::filesystem::path& result,
                       bool has_lifeline);

}  // namespace lmprof::record
