// Compares a report from a trace's index with the one from a full read.
#pragma once

#include <gtest/gtest.h>

#include <sstream>

#include "analysis/index/index.h"
#include "report/report.h"
#include "schema/tables.h"
#include "unit/scratch_trace.h"

namespace lmprof::testing {

inline std::string report_of(const analysis::Summary& summary, std::string_view format,
                             const report::Options& options = {}) {
  std::ostringstream text;
  report::write_report(text, format, summary, options);
  return text.str();
}

inline void expect_same_report(const analysis::Summary& found, const analysis::Summary& expected) {
  // A sensor's integral starts from another reading, and so is rounded otherwise.
  const auto is_same = [](const analysis::Value& one, const analysis::Value& other) {
    const auto* number = std::get_if<double>(&one);
    return one == other ||
           (number != nullptr && std::holds_alternative<double>(other) &&
            std::abs(*number - std::get<double>(other)) <= 1e-9 * std::abs(*number));
  };
  EXPECT_EQ(report_of(found, "md"), report_of(expected, "md"));
  for (const schema::Grouping& grouping : schema::groupings()) {
    const analysis::Table one = grouping.make(found);
    const analysis::Table other = grouping.make(expected);
    ASSERT_EQ(one.rows.size(), other.rows.size()) << grouping.name;
    for (std::size_t row = 0; row < one.rows.size(); ++row) {
      ASSERT_TRUE(std::ranges::equal(one.rows[row], other.rows[row], is_same))
          << grouping.name << ::testing::PrintToString(std::pair(one.rows[row], other.rows[row]));
    }
  }
}

// Gives the summary of the full read.
inline analysis::Summary write_index_of(const std::filesystem::path& trace,
                                        const ScratchFile& index,
                                        const analysis::Filter& filter = {}) {
  trace::Reader reader(trace);
  std::ofstream out(index.path(), std::ios::binary);
  return analysis::summarize_and_index(reader, filter, out);
}

inline analysis::Summary summarize_both_ways(const std::filesystem::path& trace,
                                             const analysis::Filter& filter) {
  const ScratchFile index;
  analysis::Summary whole = write_index_of(trace, index, filter);
  trace::Reader reader(trace);
  const std::optional<analysis::Summary> part =
      analysis::Index(index.path()).summarize(reader, filter);
  EXPECT_TRUE(part);
  if (part) expect_same_report(*part, whole);
  return whole;
}

}  // namespace lmprof::testing
