// Traces get attached to public bug reports, and a prompt or key can sit anywhere in a command:
// after a flag, on its own, or inside `sh -c`. So only words known to be harmless are kept.
#pragma once

#include <string>
#include <vector>

namespace lmprof::record {

inline constexpr char kMasked[] = "***";

// Keeps the program, flags, numbers, setting words such as "on" or "q8_0", and paths of files that
// exist. The value of a flag that names a prompt or a secret is masked whatever it looks like.
std::vector<std::string> mask_command(const std::vector<std::string>& command);

}  // namespace lmprof::record
