#include "import/csv_table.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "import/log_numbers.h"
#include "import/text_file.h"

namespace lmprof::import {
namespace {

bool is_value(const std::string& cell) { return kind_of(cell) != CellKind::kText; }
bool is_clock(const std::string& cell) { return kind_of(cell) == CellKind::kClock; }
bool is_filled(const std::string& cell) { return !cell.empty(); }

bool is_comment(const Cells& cells) {
  return !cells.empty() && cells[0].size() > 1 && cells[0][0] == '#' && !is_left_out(cells[0]);
}
bool is_blank(const Cells& cells) { return std::none_of(cells.begin(), cells.end(), is_filled); }
bool has_values(const Cells& cells) {
  return std::count_if(cells.begin(), cells.end(), is_value) >= 2 && !is_comment(cells);
}

// A title has its first cell only.
bool has_names(const Cells& cells) {
  return cells.size() >= 2 && std::any_of(cells.begin() + 1, cells.end(), [](const auto& cell) {
           return !is_left_out(cell) && kind_of(cell) != CellKind::kNumber;
         });
}

bool holds_units(const Cells& cells) {
  const auto is_short = [](const std::string& cell) {
    return cell.size() <= 5 || lowered(cell).find("mm:ss") != std::string::npos;
  };
  return std::all_of(cells.begin(), cells.end(), is_short) &&
         std::any_of(cells.begin(), cells.end(),
                     [](const std::string& cell) { return unit_in(cell).has_value(); });
}

// MLPerf's rows name their own cells: "Time,02-26-2023 12:40:49.254,Watts,2.217,Volts,...".
bool names_own_cells(const Cells& cells) {
  return cells.size() >= 4 && lowered(cells[0]) == "time" && is_value(cells[1]);
}

// Where spaces part the cells, they part a date from its time too.
void rejoin_date(Cells& cells) {
  const auto clock = std::find_if(cells.begin(), cells.end(), is_clock);
  if (clock == cells.begin() || clock == cells.end()) return;
  clock[-1] += " " + *clock;
  cells.erase(clock);
}

}  // namespace

CsvTable::CsvTable(std::string_view text) : text_(text) {
  const Rows rows = choose_delimiter();
  Rows data;
  std::copy_if(rows.begin(), rows.end(), std::back_inserter(data), has_values);
  // Titles and footers may hold numbers too, but are at the ends.
  const Cells& typical = data[data.size() / 2];
  auto key = std::find_if(typical.begin(), typical.end(), is_clock);
  if (key == typical.end()) key = std::find_if(typical.begin(), typical.end(), is_value);
  key_column_ = static_cast<std::size_t>(key - typical.begin());
  key_kind_ = kind_of(*key);

  const auto first = find_first_data(rows);
  first_number_ = static_cast<std::size_t>(first - rows.begin()) + 1;
  if (names_own_cells(typical)) {
    names_.resize(typical.size());
    for (std::size_t column = 1; column < names_.size(); column += 2)
      names_[column] = typical[column - 1];
  } else {
    read_header(rows, first, typical);
  }
  if (names_.empty()) names_.resize(typical.size());
  if (Cells cells = typical; delimiter_ == ' ' && !fit_to_names(0, cells))
    throw std::runtime_error(
        "spaces part its cells, and its header has another number of them than its rows. Save it "
        "with commas between the cells.");
}

// Gives the first rows, as that delimiter splits them.
CsvTable::Rows CsvTable::choose_delimiter() {
  constexpr std::size_t kStartBytes = 1 << 16;
  Rows rows;
  std::ptrdiff_t most = 0;
  // Decimal commas and dates split into numbers too, so a later one must do clearly better.
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    Rows found;
    split_rows(text_.substr(0, kStartBytes), delimiter,
               [&](std::size_t, Cells& cells) { found.push_back(cells); });
    const std::ptrdiff_t count = std::count_if(found.begin(), found.end(), has_values);
    if (count <= 2 * most) continue;
    most = count;
    delimiter_ = delimiter;
    rows = std::move(found);
  }
  if (most == 0)
    throw std::runtime_error(
        "it holds no rows with a time and a number. Save the meter's log as CSV.");
  return rows;
}

bool CsvTable::is_like_data(const Cells& cells) const {
  return key_column_ < cells.size() && kind_of(cells[key_column_]) == key_kind_ &&
         !is_comment(cells);
}

// A title may look like data, but then a header follows it soon.
CsvTable::Rows::const_iterator CsvTable::find_first_data(const Rows& rows) const {
  constexpr int kEnough = 4;
  auto first = rows.end();
  int count = 0;
  bool is_broken_off = true;
  for (auto row = rows.begin(); row != rows.end() && count < kEnough; ++row) {
    if (is_like_data(*row) && row->size() >= 2) {
      if (std::exchange(is_broken_off, false)) {
        first = row;
        count = 0;
      }
      ++count;
    } else if (has_names(*row) && !is_comment(*row)) {
      is_broken_off = true;
    }
  }
  return first;
}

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
  const auto titles = std::find_if_not(header + 1, top, is_blank);
  if (titles != top && holds_units(names_) && titles->size() == names_.size() &&
      !titles->back().empty()) {
    for (std::size_t column = 0; column < names_.size(); ++column)
      names_[column] = (*titles)[column] + " (" + names_[column] + ")";
  }
}

// False if it is not known which column each cell is in.
bool CsvTable::fit_to_names(std::size_t number, Cells& cells) const {
  if (delimiter_ == ' ') {
    if (cells.size() > names_.size()) rejoin_date(cells);
    return cells.size() == names_.size();
  }
  while (cells.size() > names_.size() && cells.back().empty()) cells.pop_back();
  if (cells.size() > names_.size() && delimiter_ == ',' && !names_own_cells(cells)) {
    throw std::runtime_error("row " + std::to_string(number) +
                             " has more cells than the header, as when decimal commas are not "
                             "quoted. Save it with semicolons between the cells.");
  }
  cells.resize(std::max(cells.size(), names_.size()));
  return true;
}

void CsvTable::for_each_row(const std::function<void(std::size_t, const Cells&)>& visit) const {
  // A meter that is stopped may leave half a row, in which 5250 has become 52.
  const std::size_t ended = text_.find_last_of("\r\n") + 1;
  Cells before;
  std::size_t last_number = 0;
  const auto take = [&](std::size_t number, Cells& cells) {
    last_number = number;
    if (number < first_number_ || key_column_ >= cells.size() || !is_value(cells[key_column_]) ||
        is_comment(cells))
      return;
    before = cells;
    if (fit_to_names(number, cells)) visit(number, cells);
  };
  split_rows(text_.substr(0, ended), delimiter_, take);
  split_rows(text_.substr(ended), delimiter_, [&](std::size_t, Cells& cells) {
    if (before.empty() ||
        (cells.size() >= before.size() && cells.back().size() >= before.back().size()))
      take(last_number + 1, cells);
  });
}

void refuse_cell(std::size_t row, const std::string& cell, const std::string& cause) {
  throw std::runtime_error("row " + std::to_string(row) + " holds \"" + cell + "\", " + cause);
}

}  // namespace lmprof::import
