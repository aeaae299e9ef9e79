// The summary grouped as `report --by` asks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/table.h"

namespace lmprof::analysis {

std::vector<std::string> grouping_names();
Table table_by(std::string_view grouping, const Summary& summary);

}  // namespace lmprof::analysis
