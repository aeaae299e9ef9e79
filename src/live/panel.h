// Formats a recording's Status as the lines of the panel that `record --live` shows.
#pragma once

#include "live/status.h"
#include "report/report.h"

namespace lmprof::live {

inline constexpr int kPanelRows = 5;

// One line for each row, none wider than `width`.
std::vector<std::string> panel_lines(const Status& status, std::size_t width,
                                     const report::Options& style);

}  // namespace lmprof::live
