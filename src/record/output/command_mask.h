// Masks the recorded command before it goes into the trace. Traces get attached to public bug
// reports, and a prompt, a key or a user's name can sit anywhere in a command: after a flag, on its
// own, in a path, or inside `sh -c`. So only words that are known to be harmless are kept.
#pragma once

#include <string>
#include <vector>

namespace lmprof::record {

// Keeps the names of flags, the numbers of flags that are settings, words such as "on" or "q8_0",
// the subcommand of `llama`, and the base names of programs, scripts and models. See trace/masks.h
// for what stands for the rest. The value of a flag that names a prompt or a secret is masked
// whatever it looks like.
std::vector<std::string> mask_command(const std::vector<std::string>& command);

}  // namespace lmprof::record
