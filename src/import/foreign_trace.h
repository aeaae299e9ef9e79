// Converts other tools' traces to .lmtrace, recognising each format by its content.
// docs/tasks/foreign-traces.md says what each format provides.
#pragma once

#include <filesystem>
#include <optional>

namespace lmprof::import {

// Whether the file is not an .lmtrace. False for a missing or empty file, so that trace::Reader
// reports that error.
bool needs_converting(const std::filesystem::path& path);

// Writes `target` as an .lmtrace. Errors name `source`, the cause and the fix. `tick_hz` is the
// rate of the file's clock, for a file that doesn't show it.
void convert_foreign_trace(const std::filesystem::path& source, const std::filesystem::path& target,
                           std::optional<double> tick_hz);

}  // namespace lmprof::import
