// What the page's scripts draw.
#pragma once

#include <string>

#include "report/report.h"

namespace lmprof::report {

// As JSON. It is private to the page, and may change with it.
std::string page_data(const analysis::Summary& summary, const Options& options);

}  // namespace lmprof::report
