// The tables of `report --by`: a summary's rows, grouped, sorted and given their columns.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/table.h"

namespace lmprof::schema {

struct Grouping {
  const char* name;
  analysis::Table (*make)(const analysis::Summary&);
  const char* row_is;  // completes the manual's sentence "A row for each ..."
};
std::span<const Grouping> groupings();

std::vector<std::string> grouping_names();
analysis::Table table_by(std::string_view grouping, const analysis::Summary& summary);

}  // namespace lmprof::schema
