#include "import/csv_table.h"

#include <csv.h>

#include <algorithm>
#include <exception>
#include <stdexcept>

#include "import/log_numbers.h"
#include "import/text_file.h"

namespace lmprof::import {
namespace {

using Visit = std::function<void(std::size_t, Cells&)>;

void parse(std::string_view text, char delimiter, const Visit& visit) {
  struct State {
    const Visit& visit;
    Cells cells{};
    std::size_t number = 0;
    int last_end = 0;
    std::exception_ptr error{};
  } state{visit};
  const auto on_cell = [](void* text_of_cell, std::size_t size, void* data) {
    static_cast<State*>(data)->cells.emplace_back(
        trimmed({static_cast<const char*>(text_of_cell), size}));
  };
  const auto on_row = [](int end, void* data) {
    State& own = *static_cast<State*>(data);
    const bool is_rest_of_crlf = end == '\n' && own.last_end == '\r' && own.cells.empty();
    own.last_end = end;
    try {
      if (!is_rest_of_crlf && !own.error) own.visit(++own.number, own.cells);
    } catch (...) {
      own.error = std::current_exception();  // it must not pass through C
    }
    own.cells.clear();
  };
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  csv_set_space_func(&parser, [](unsigned char character) { return character == ' ' ? 1 : 0; });
  csv_parse(&parser, text.data(), text.size(), on_cell, on_row, &state);
  csv_fini(&parser, on_cell, on_row, &state);
  csv_free(&parser);
  if (state.error) std::rethrow_exception(state.error);
}

bool is_number(const std::string& cell) { return split_number(cell).has_value(); }
bool is_data(const Cells& cells) {
  return std::count_if(cells.begin(), cells.end(), is_number) >= 2;
}

bool is_blank(const Cells& cells) {
  return std::all_of(cells.begin(), cells.end(),
                     [](const std::string& cell) { return cell.empty(); });
}

bool holds_units(const Cells& cells) {
  return std::all_of(cells.begin(), cells.end(),
                     [](const std::string& cell) { return cell.size() <= 5; }) &&
         std::any_of(cells.begin(), cells.end(),
                     [](const std::string& cell) { return unit_in(cell).has_value(); });
}

// MLPerf's rows name their own cells: "Time,02-26-2023 12:40:49.254,Watts,2.217,Volts,...".
bool names_own_cells(const Cells& cells) {
  return cells.size() >= 4 && lowered(cells[0]) == "time" && is_number(cells[1]);
}

}  // namespace

CsvTable::CsvTable(std::string_view text) : text_(text) {
  constexpr std::size_t kStartBytes = 1 << 16;
  std::vector<Cells> rows;
  std::ptrdiff_t most = 0;
  // Decimal commas split into numbers too, so a comma must do clearly better than the others.
  for (const char delimiter : {'\t', ';', '|', ','}) {
    std::vector<Cells> found;
    parse(text.substr(0, kStartBytes), delimiter,
          [&](std::size_t, Cells& cells) { found.push_back(cells); });
    const std::ptrdiff_t count = std::count_if(found.begin(), found.end(), is_data);
    if (count <= 2 * most) continue;
    most = count;
    delimiter_ = delimiter;
    rows = std::move(found);
  }
  if (most == 0)
    throw std::runtime_error(
        "it holds no rows with a time and a number. Save the meter's log as CSV.");

  // A title may hold numbers too, but is not followed by more of its kind.
  auto first = std::find_if(rows.begin(), rows.end(), is_data);
  const auto above = [&](auto row) {
    return std::find_if_not(std::make_reverse_iterator(row), rows.rend(), is_blank);
  };
  for (auto row = first; row != rows.end(); row = std::find_if(row + 1, rows.end(), is_data)) {
    const auto next = std::find_if_not(row + 1, rows.end(), is_blank);
    first = row;
    if (next == rows.end() || is_number(next->front()) || is_data(*next)) break;
  }
  first_number_ = static_cast<std::size_t>(first - rows.begin()) + 1;
  first_row_ = *first;
  const auto header = above(first);
  if (names_own_cells(first_row_)) {
    names_.resize(first_row_.size());
    for (std::size_t column = 1; column < names_.size(); column += 2)
      names_[column] = first_row_[column - 1];
  } else if (header != rows.rend()) {
    names_ = *header;
    const auto titles = above(header.base() - 1);
    if (titles != rows.rend() && holds_units(*header) && titles->size() == names_.size() &&
        !titles->back().empty()) {
      for (std::size_t column = 0; column < names_.size(); ++column)
        names_[column] = (*titles)[column] + " (" + names_[column] + ")";
    }
  }
  if (names_.empty()) names_.resize(first_row_.size());
  first_row_.resize(std::max(first_row_.size(), names_.size()));
}

void CsvTable::for_each_row(const std::function<void(std::size_t, const Cells&)>& visit) const {
  parse(text_, delimiter_, [&](std::size_t number, Cells& cells) {
    if (number < first_number_ || is_blank(cells)) return;
    while (cells.size() > names_.size() && cells.back().empty()) cells.pop_back();
    if (cells.size() > names_.size() && delimiter_ == ',' && !names_own_cells(cells)) {
      throw std::runtime_error("row " + std::to_string(number) +
                               " has more cells than the header, as when decimal commas are not "
                               "quoted. Save it with semicolons between the cells.");
    }
    cells.resize(std::max(cells.size(), names_.size()));
    visit(number, cells);
  });
}

}  // namespace lmprof::import
