// Converts other tools' traces, which it recognises by their content. docs/tasks/foreign-traces.md
// says what each gives.
#pragma once

#include <filesystem>

namespace lmprof::import {

// Whether the file is not an .lmtrace. False for a missing or empty file, so that trace::Reader
// reports that error.
bool needs_converting(const std::filesystem::path& path);

// Writes `target` as an .lmtrace. Errors name `source`, the cause and the fix.
void convert_foreign_trace(const std::filesystem::path& source,
                           const std::filesystem::path& target);

}  // namespace lmprof::import
