// The data that the HTML report embeds for its scripts to draw.
#pragma once

#include <string>

#include "report/report.h"

namespace lmprof::report {

// Returns JSON text. Its layout is private to the page's scripts, and may change with them.
std::string page_data(const analysis::Summary& summary, const Options& options);

}  // namespace lmprof::report
