// Reads the "Run Order" tables of LiteRT's op profile, among any other lines of a log. Rows are
//   TYPE [START] FIRST AVERAGE_MS SHARE% SHARE_SO_FAR% MEMORY CALLS NAME
// with tabs, spaces or commas between them. A type may hold those too, so the two shares tell where
// the numbers are.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>

#include "import/errors.h"
#include "import/traces/litert_profile.h"
#include "import/traces/numbers.h"

namespace lmprof::import {
namespace {

constexpr std::string_view kBetweenCells = " \t,";

bool holds(std::string_view line, std::string_view text) {
  return line.find(text) != std::string_view::npos;
}

std::string_view without_gaps(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBetweenCells), text.size()));
  return text.substr(0, text.find_last_not_of(kBetweenCells) + 1);
}

std::vector<std::string_view> cells_in(std::string_view line) {
  std::vector<std::string_view> cells;
  while (!(line = without_gaps(line)).empty())
    line.remove_prefix(
        cells.emplace_back(line.substr(0, line.find_first_of(kBetweenCells))).size());
  return cells;
}

std::optional<std::int64_t> number_after(std::string_view line, std::string_view key) {
  if (!holds(line, key)) return std::nullopt;
  line.remove_prefix(line.find(key) + key.size());
  return whole_number(line.substr(0, line.find_first_not_of("0123456789")));
}

std::optional<double> decimal_in(std::string_view cell) {
  double number = 0;
  const char* end = cell.data() + cell.size();
  return std::from_chars(cell.data(), end, number).ptr == end ? std::optional(number)
                                                              : std::nullopt;
}

struct TableTotals {
  std::int64_t count = 0;
  double mean_us = 0;
};

// Reads a line such as "count=50 first=9 curr=8 min=7 max=9 avg=1.2e+06 std=1". It has no mean if
// all runs took the same time.
std::optional<TableTotals> totals_in(std::string_view line) {
  const std::optional<std::int64_t> count = number_after(line, "Timings (microseconds): count=");
  if (!count) return std::nullopt;
  const std::string_view key = holds(line, " avg=") ? " avg=" : " curr=";
  if (!holds(line, key)) return TableTotals{*count};
  line.remove_prefix(line.find(key) + key.size());
  return TableTotals{*count, decimal_in(line.substr(0, line.find_first_of(" \t,("))).value_or(0)};
}

// A spreadsheet may have added or moved a column, and the rows are read by place.
bool has_known_columns(std::string_view header) {
  std::string letters;
  for (const unsigned char letter : header) {
    if (std::isalpha(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters == "nodetypefirstavgmscdfmemkbtimescalledname" ||
         letters == "nodetypestartfirstavgmscdfmemkbtimescalledname";
}

struct TableRow {
  double mean_us = 0;
  LitertNode node;
  double percent = 0;
};

std::optional<TableRow> row_in(std::string_view row, bool has_start) {
  const std::vector<std::string_view> cells = cells_in(row);
  const auto share = std::ranges::adjacent_find(
      cells, [](auto first, auto second) { return first.ends_with('%') && second.ends_with('%'); });
  const int times = has_start ? 3 : 2;
  if (share - cells.begin() <= times || cells.end() - share < 5) return std::nullopt;
  const std::optional<std::int64_t> calls = whole_number(share[3]);
  const std::optional<double> mean_ms = decimal_in(share[-1]);
  const std::optional<double> percent = decimal_in(share->substr(0, share->size() - 1));
  if (!calls || !mean_ms || !percent) return std::nullopt;
  const auto at = [&](std::string_view cell) { return cell.data() - row.data(); };
  return TableRow{*mean_ms * 1000,
                  {.type = std::string(without_gaps(row.substr(0, at(share[-times])))),
                   .name = std::string(without_gaps(row.substr(at(share[4])))),
                   .calls = static_cast<std::uint64_t>(*calls)},
                  *percent};
}

// A row gives its node's time twice, each with three decimals: as a mean, and as a share of
// `all_us`. Its calls are those of one run, rounded down, so they are too few, or even none, for a
// node that some runs call more often than others.
LitertNode node_of(TableRow row, double runs, double all_us) {
  constexpr double kFarPastAnyLimit = 1e15;
  double calls = static_cast<double>(row.node.calls) * runs;
  double total_us = row.mean_us * calls;
  if (all_us > 0 && row.percent > 0) {
    const double share_us = row.percent / 100 * all_us;
    const double share_error_us = all_us * 5e-6 + share_us * 5e-6;
    const double mean_error_us = calls * 0.5 + total_us * 5e-6;
    const bool lacks_calls = runs > 1 && share_us - total_us > share_error_us + mean_error_us;
    if (lacks_calls) {
      const double likely = row.mean_us > 0 ? std::round(share_us / row.mean_us) : 0;
      calls = std::max(calls + 1, std::min(likely, calls + runs - 1));
    }
    if (lacks_calls || share_error_us < mean_error_us) total_us = share_us;
  }
  row.node.calls = static_cast<std::uint64_t>(std::min(calls, kFarPastAnyLimit));
  row.node.total_us = total_us;
  return std::move(row.node);
}

class ProfileText {
 public:
  void take(std::string_view line) {
    if (holds(line, "Profiling Info for Benchmark Initialization")) {
      is_start_up_ = true;
    } else if (holds(line, "Profiling Info for Regular Benchmark Runs")) {
      start_anew();
    } else if (is_start_up_) {
      return;
    } else if (holds(line, "== Run Order ==")) {
      close_table();
      // Of one profile's several tables, each has a heading.
      if (!std::exchange(has_heading_, false)) start_anew();
      place_ = Place::kBeforeColumns;
      has_table_ = true;
    } else if (holds(line, "name: ") && holds(line, ") profile:")) {
      close_table();
      if (holds(line, "Primary graph")) start_anew();
      has_heading_ = true;
      const std::size_t name = line.find("name: ") + 6;
      subgraph_ = line.substr(name, std::min(line.rfind(')') - name, kLongestSubgraphName));
    } else if (holds(line, "Delegate internal:")) {
      close_table();
      has_heading_ = true;
      subgraph_.clear();
      is_inside_delegate_ = true;
    } else if (place_ != Place::kOutside) {
      take_table_line(line);
    }
  }

  LitertProfile finish() {
    close_table();
    if (has_table_ && profile_.nodes.empty()) {
      refuse(
          "its \"Run Order\" table has no rows of ops as LiteRT writes them. Give the file as it "
          "was first saved, and not from a spreadsheet.");
    }
    return std::move(profile_);
  }

 private:
  enum class Place : std::uint8_t { kOutside, kBeforeColumns, kRows, kAfterRows };

  void start_anew() {
    const bool has_earlier = !profile_.nodes.empty() || profile_.follows_others;
    *this = {};
    profile_.follows_others = has_earlier;
  }

  void take_table_line(std::string_view line) {
    if (place_ == Place::kBeforeColumns) {
      const std::size_t columns = std::min(line.find("[node type]"), line.find("node type,"));
      if (columns == std::string_view::npos) return;
      if (!has_known_columns(line.substr(columns))) return;
      // As long as logcat's prefix, which every line has.
      prefix_size_ = line.substr(0, columns).find_last_not_of(" \t") + 1;
      has_start_ = holds(line.substr(columns), "start");
      place_ = Place::kRows;
    } else if (holds(line, "======")) {
      place_ = Place::kAfterRows;
    } else if (const auto count = number_after(line, "Number of nodes executed: ")) {
      if (*count > std::ssize(rows_)) profile_.missing_nodes += *count - std::ssize(rows_);
    } else if (const std::optional<TableTotals> totals = totals_in(line)) {
      close_table(totals);
    } else if (place_ == Place::kRows && line.size() > prefix_size_) {
      if (auto row = row_in(line.substr(prefix_size_), has_start_))
        rows_.push_back(std::move(*row));
    }
  }

  // The interpreter's table has the calls of one run, and ends with the number of runs. A compiled
  // model's has all calls so far, names no tensors, and ends with their whole time.
  void close_table(std::optional<TableTotals> totals = {}) {
    if (place_ == Place::kOutside) return;
    place_ = Place::kOutside;
    const bool has_all_calls =
        !rows_.empty() && (rows_.front().node.name.starts_with("[Builtin]:") ||
                           rows_.front().node.name.starts_with("[Delegate]:"));
    profile_.is_cut |= !totals;
    if (!totals && !profile_.nodes.empty()) {
      // One run of this table can't stand beside all runs of the others.
      profile_.missing_nodes += std::exchange(rows_, {}).size();
    }
    const double runs = has_all_calls || !totals ? 1 : static_cast<double>(totals->count);
    for (TableRow& row : std::exchange(rows_, {})) {
      LitertNode node = node_of(std::move(row), runs, totals ? runs * totals->mean_us : 0);
      node.subgraph = subgraph_;
      node.is_inside_delegate = is_inside_delegate_;
      profile_.nodes.push_back(std::move(node));
    }
  }

  LitertProfile profile_;
  std::vector<TableRow> rows_;
  std::string subgraph_;
  Place place_ = Place::kOutside;
  std::size_t prefix_size_ = 0;
  bool has_table_ = false;
  bool has_heading_ = false;
  bool has_start_ = false;
  bool is_start_up_ = false;
  bool is_inside_delegate_ = false;
};

}  // namespace

LitertProfile litert_profile_in_text(InputFile& input) {
  ProfileText text;
  while (const std::optional<std::string_view> line = input.next_line()) text.take(*line);
  return text.finish();
}

}  // namespace lmprof::import
