// Other tools' traces, recognised by their content. docs/foreign-traces.md says what each gives.
#pragma once

#include <filesystem>

namespace lmprof::import {

// False also for a file that is missing or empty, of which trace::Reader gives the cause.
bool needs_converting(const std::filesystem::path& path);

// Writes `target` as an .lmtrace. Errors name `source`, the cause and the fix.
void convert_foreign_trace(const std::filesystem::path& source,
                           const std::filesystem::path& target);

}  // namespace lmprof::import
