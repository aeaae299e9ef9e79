// Splits a power log with libcsv, and guesses its delimiter, header and first row of data.
#include "import/csv_table.h"

#include <csv.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "import/errors.h"
#include "import/text_file.h"
#include "trace/limits.h"

namespace lmprof::import {
namespace {

// Where spaces are the delimiter, they also split "Power (W)", "5 mW" and "# time". This undoes it.
Cells rejoin_words(Cells words) {
  Cells cells;
  for (std::string& word : words) {
    const bool continues_cell =
        !cells.empty() &&
        (word[0] == '(' || word[0] == '[' || cells.back() == "#" ||
         (kind_of(cells.back()) == CellKind::kNumber && !split_number(word) && unit_in(word)));
    if (continues_cell) {
      cells.back() += " " + word;
    } else {
      cells.push_back(std::move(word));
    }
  }
  return cells;
}

[[noreturn]] void refuse_long_cell(std::size_t row) {
  refuse_past_limit(fmt::format("a cell of row {}", row), trace::kMaxCellBytes, "bytes",
                    "Look there for a quote that is never closed.");
}

// Trims the cells of a row, which may be unfinished, and checks it against the limits.
void tidy_row(std::size_t number, Cells& cells, char delimiter) {
  for (std::string& cell : cells) {
    if (cell.size() > trace::kMaxCellBytes) refuse_long_cell(number);
    cell = std::string(trimmed(cell));
  }
  if (delimiter == ' ') std::erase(cells, "");
  if (cells.size() > trace::kMaxRowCells)
    refuse_past_limit(fmt::format("row {}", number), trace::kMaxRowCells, "cells",
                      "Save it with a row for each sample.");
}

// Splits the text with libcsv, a piece at a time so that few rows are in memory.
void split_rows(std::string_view text, char delimiter,
                const std::function<void(std::size_t number, Cells&)>& visit) {
  struct Parsed {
    std::vector<Cells> rows{1};  // the last is unfinished
    int last_end = 0;
  } parsed;
  const auto on_cell = [](void* cell, std::size_t size, void* data) {
    static_cast<Parsed*>(data)->rows.back().emplace_back(static_cast<const char*>(cell), size);
  };
  const auto on_row = [](int end, void* data) {
    auto& [rows, last_end] = *static_cast<Parsed*>(data);
    const bool is_rest_of_crlf = end == '\n' && last_end == '\r' && rows.back().empty();
    if (!is_rest_of_crlf) rows.emplace_back();
    last_end = end;
  };
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  csv_set_space_func(&parser, [](unsigned char character) { return character == ' ' ? 1 : 0; });

  for (std::size_t number = 1; !text.empty();) {
    const std::string_view piece = text.substr(0, trace::kMaxCellBytes);
    text.remove_prefix(piece.size());
    csv_parse(&parser, piece.data(), piece.size(), on_cell, on_row, &parsed);
    if (text.empty()) csv_fini(&parser, on_cell, on_row, &parsed);
    for (Cells& cells : parsed.rows) {
      tidy_row(number, cells, delimiter);
      if (&cells == &parsed.rows.back()) break;
      if (delimiter == ' ') cells = rejoin_words(std::move(cells));
      visit(number++, cells);
    }
    parsed.rows.erase(parsed.rows.begin(), parsed.rows.end() - 1);
    // libcsv's buffer holds the unfinished cell.
    if (csv_get_buffer_size(&parser) > 2 * trace::kMaxCellBytes) refuse_long_cell(number);
  }
}

bool is_value(const std::string& cell) { return kind_of(cell) != CellKind::kText; }
bool is_clock(const std::string& cell) { return kind_of(cell) == CellKind::kClock; }

bool is_comment(const Cells& cells) {
  return !cells.empty() && cells[0].size() > 1 && cells[0][0] == '#' && !is_missing(cells[0]);
}
bool is_blank(const Cells& cells) { return std::ranges::all_of(cells, &std::string::empty); }
bool has_values(const Cells& cells) {
  return std::ranges::count_if(cells, is_value) >= 2 && !is_comment(cells);
}

// Whether the row could be a header. A title fills only its first cell, so that one is ignored.
bool has_names(const Cells& cells) {
  return cells.size() >= 2 && std::any_of(cells.begin() + 1, cells.end(), [](const auto& cell) {
           return !is_missing(cell) && kind_of(cell) != CellKind::kNumber;
         });
}

bool holds_units(const Cells& cells) {
  const auto is_short = [](const std::string& cell) {
    return cell.size() <= 5 || contains(lowered(cell), "mm:ss");
  };
  return std::ranges::all_of(cells, is_short) &&
         std::ranges::any_of(cells,
                             [](const std::string& cell) { return unit_in(cell).has_value(); });
}

// MLPerf's rows name their own cells: "Time,02-26-2023 12:40:49.254,Watts,2.217,Volts,...".
bool names_own_cells(const Cells& cells) {
  return cells.size() >= 4 && lowered(cells[0]) == "time" && is_value(cells[1]);
}

// Where spaces are the delimiter, they also split a date from its time.
void rejoin_date(Cells& cells) {
  const auto clock = std::ranges::find_if(cells, is_clock);
  if (clock == cells.begin() || clock == cells.end()) return;
  clock[-1] += " " + *clock;
  cells.erase(clock);
}

}  // namespace

CsvTable::CsvTable(std::string_view text) : text_(text) {
  const Rows rows = choose_delimiter();
  Rows data;
  std::ranges::copy_if(rows, std::back_inserter(data), has_values);
  // Titles and footers may hold numbers too, so take a row from the middle as the model.
  const Cells& typical = data[data.size() / 2];
  auto key = std::ranges::find_if(typical, is_clock);
  if (key == typical.end()) key = std::ranges::find_if(typical, is_value);
  key_column_ = static_cast<std::size_t>(key - typical.begin());

  const auto first = find_first_data(rows, kind_of(*key));
  first_data_row_ = static_cast<std::size_t>(first - rows.begin()) + 1;
  if (names_own_cells(typical)) {
    names_.resize(typical.size());
    for (std::size_t column = 1; column < names_.size(); column += 2)
      names_[column] = typical[column - 1];
  } else {
    read_header(rows, first, typical);
  }
  if (names_.empty()) names_.resize(typical.size());
  if (Cells cells = typical; delimiter_ == ' ' && !fit_to_names(0, cells))
    refuse(
        "spaces part its cells, and its header has another number of them than its rows. Save it "
        "with commas between the cells.");
}

// Takes the delimiter that gives the most rows of values at the file's start, and returns the rows.
CsvTable::Rows CsvTable::choose_delimiter() {
  constexpr std::size_t kStartBytes = 1 << 16;
  Rows rows;
  std::ptrdiff_t most = 0;
  // Commas and spaces also occur inside numbers and dates, so they come last, and a delimiter must
  // give over twice as many rows as an earlier one.
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    Rows found;
    split_rows(text_.substr(0, kStartBytes), delimiter,
               [&](std::size_t, Cells& cells) { found.push_back(cells); });
    const std::ptrdiff_t count = std::ranges::count_if(found, has_values);
    if (count <= 2 * most) continue;
    most = count;
    delimiter_ = delimiter;
    rows = std::move(found);
  }
  if (most == 0) refuse("it holds no rows with a time and a number. Save the meter's log as CSV.");
  return rows;
}

// A title may look like data, but a header soon follows it. So the data starts with the first four
// rows of data that no header interrupts.
CsvTable::Rows::const_iterator CsvTable::find_first_data(const Rows& rows,
                                                         CellKind key_kind) const {
  constexpr int kEnough = 4;
  auto first = rows.end();
  int count = 0;
  bool follows_header = true;
  for (auto row = rows.begin(); row != rows.end() && count < kEnough; ++row) {
    if (is_comment(*row)) continue;
    if (row->size() >= 2 && key_column_ < row->size() && kind_of((*row)[key_column_]) == key_kind) {
      if (std::exchange(follows_header, false)) {
        first = row;
        count = 0;
      }
      ++count;
    } else if (has_names(*row)) {
      follows_header = true;
    }
  }
  return first;
}

// The header is the nearest row of names above the data.
void CsvTable::read_header(const Rows& rows, Rows::const_iterator first, const Cells& typical) {
  const auto top = rows.rend();
  const auto start = std::make_reverse_iterator(first);
  auto header =
      std::find_if(start, top, [](const Cells& row) { return has_names(row) && !is_comment(row); });
  // NumPy and gnuplot write the header as a comment.
  if (header == top || header->size() != typical.size()) {
    header = std::find_if(start, header, [&](const Cells& row) {
      return has_names(row) && row.size() == typical.size();
    });
  }
  if (header == top) return;
  names_ = *header;
  if (is_comment(names_)) names_[0] = std::string(trimmed(std::string_view(names_[0]).substr(1)));
  // A row of units has the names in the row above it.
  const auto titles = std::find_if_not(header + 1, top, is_blank);
  if (titles != top && holds_units(names_) && titles->size() == names_.size() &&
      !titles->back().empty()) {
    for (std::size_t column = 0; column < names_.size(); ++column)
      names_[column] = (*titles)[column] + " (" + names_[column] + ")";
  }
}

// Gives the row a cell for each name. Returns false if its cells can't be matched to the columns.
bool CsvTable::fit_to_names(std::size_t number, Cells& cells) const {
  if (delimiter_ == ' ') {
    if (cells.size() > names_.size()) rejoin_date(cells);
    return cells.size() == names_.size();
  }
  while (cells.size() > names_.size() && cells.back().empty()) cells.pop_back();
  if (cells.size() > names_.size() && delimiter_ == ',' && !names_own_cells(cells))
    refuse(
        "row {} has more cells than the header, as when decimal commas are not quoted. Save it "
        "with semicolons between the cells.",
        number);
  cells.resize(std::max(cells.size(), names_.size()));
  return true;
}

void CsvTable::for_each_row(const std::function<void(std::size_t, const Cells&)>& visit) const {
  std::size_t last_number = 0;
  std::size_t last_cell_count = 0;
  std::size_t last_cell_size = 0;
  const auto take = [&](std::size_t number, Cells& cells) {
    last_number = number;
    if (number < first_data_row_ || key_column_ >= cells.size() || !is_value(cells[key_column_]) ||
        is_comment(cells))
      return;
    last_cell_count = cells.size();
    last_cell_size = cells.back().size();
    if (fit_to_names(number, cells)) visit(number, cells);
  };
  const std::size_t whole_lines = text_.find_last_of("\r\n") + 1;
  split_rows(text_.substr(0, whole_lines), delimiter_, take);
  // A meter that is stopped may leave half a row, in which 5250 has become 52. So a row without a
  // line end counts only if it is no shorter than the one before.
  split_rows(text_.substr(whole_lines), delimiter_, [&](std::size_t, Cells& cells) {
    if (!cells.empty() && cells.size() >= last_cell_count && cells.back().size() >= last_cell_size)
      take(last_number + 1, cells);
  });
}

}  // namespace lmprof::import
