// Where the commands' output goes.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>

#include "analysis/summary.h"
#include "report/report.h"

namespace lmprof::cli {

// Colour only on a terminal, and block characters only where the locale can show them.
report::Options style_for(int descriptor);

// Writes a file whole or not at all, and never over a trace. "-" is standard output.
void write_output(const std::filesystem::path& path,
                  const std::function<void(std::ostream&)>& fill);

// For formats that have no place for them.
void print_caveats(const analysis::Summary& summary);

}  // namespace lmprof::cli
