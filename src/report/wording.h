// How names, numbers and cells are written for people.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/summary.h"
#include "analysis/table.h"

namespace lmprof::report {

// Replaces control characters and broken UTF-8 with "?". Names come from models and profiled
// programs, so they may hold any bytes.
std::string printable(std::string_view text);

// Such as "decode", or "no phase".
std::string phase_text(const std::optional<std::string>& phase);

// Skips empty parts.
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Such as "1 run" or "2 runs".
std::string counted(std::uint64_t count, std::string_view noun);

// Three significant digits or more. A tiny value is "<0.001", so that it does not read as zero.
std::string figure(double value);
std::string cell_text(const analysis::Value& value, analysis::ColumnKind kind);

// Drops the columns that a table for people does not need: those without a title, and those that
// are empty, all zero, or the same segment or the CPU throughout.
analysis::Table without_uninformative_columns(analysis::Table table);

}  // namespace lmprof::report
