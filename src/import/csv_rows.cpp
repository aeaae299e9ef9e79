#include "import/csv_rows.h"

#include <csv.h>

#include <algorithm>
#include <array>
#include <exception>

#include "import/log_numbers.h"
#include "import/past_limit.h"
#include "import/text_file.h"
#include "trace/limits.h"

namespace lmprof::import {
namespace {

using Visit = std::function<void(std::size_t, Cells&)>;

void rejoin_words(Cells& words) {
  Cells cells;
  for (std::string& word : words) {
    const bool goes_on =
        !cells.empty() &&
        (word[0] == '(' || word[0] == '[' || cells.back() == "#" ||
         (kind_of(cells.back()) == CellKind::kNumber && !split_number(word) && unit_in(word)));
    if (goes_on) {
      cells.back() += " " + word;
    } else {
      cells.push_back(std::move(word));
    }
  }
  words = std::move(cells);
}

bool holds_clock(std::string_view cell) {
  const std::size_t colon = cell.find(':');
  const auto is_digit = [&](std::size_t place) {
    return place < cell.size() && cell[place] >= '0' && cell[place] <= '9';
  };
  return colon != std::string_view::npos && is_digit(colon - 1) && is_digit(colon + 1) &&
         cell.find(':', colon + 1) <= colon + 3;
}

// Takes what libcsv finds. An exception must not pass through C, so the first is kept.
class RowCollector {
 public:
  RowCollector(const Visit& visit, bool is_spaced) : visit_(&visit), is_spaced_(is_spaced) {}

  void add_cell(std::string_view cell) {
    keep_error([&] {
      if (cell.size() > trace::kMaxCellBytes)
        throw PastLimit("a cell of " + row(), trace::kMaxCellBytes, "bytes",
                        "Look there for a quote that is never closed.");
      cell = trimmed(cell);
      if (is_spaced_ && cell.empty()) return;
      if (cells_.size() == trace::kMaxRowCells)
        throw PastLimit(row(), trace::kMaxRowCells, "cells", "Save it with a row for each sample.");
      cells_.emplace_back(cell);
    });
  }

  void end_row(int end) {
    const bool is_rest_of_crlf = end == '\n' && last_end_ == '\r' && cells_.empty();
    last_end_ = end;
    keep_error([&] {
      if (is_spaced_) rejoin_words(cells_);
      if (!is_rest_of_crlf) (*visit_)(++rows_, cells_);
    });
    cells_.clear();
  }

  const std::exception_ptr& error() const { return error_; }

 private:
  std::string row() const { return "row " + std::to_string(rows_ + 1); }

  void keep_error(auto work) try {
    if (!error_) work();
  } catch (...) {
    error_ = std::current_exception();
  }

  const Visit* visit_;
  bool is_spaced_;
  Cells cells_;
  std::size_t rows_ = 0;
  int last_end_ = 0;
  std::exception_ptr error_;
};

}  // namespace

void split_rows(std::string_view text, char delimiter, const Visit& visit) {
  RowCollector rows(visit, delimiter == ' ');
  const auto on_cell = [](void* cell, std::size_t size, void* data) {
    static_cast<RowCollector*>(data)->add_cell({static_cast<const char*>(cell), size});
  };
  const auto on_row = [](int end, void* data) { static_cast<RowCollector*>(data)->end_row(end); };
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  csv_set_space_func(&parser, [](unsigned char character) { return character == ' ' ? 1 : 0; });
  // In pieces, so that an error ends the work, and a cell without an end is noticed. The parser's
  // buffer holds the cell at hand, and grows in small steps.
  while (!text.empty() && !rows.error()) {
    const std::string_view piece = text.substr(0, trace::kMaxCellBytes);
    csv_parse(&parser, piece.data(), piece.size(), on_cell, on_row, &rows);
    text.remove_prefix(piece.size());
    if (csv_get_buffer_size(&parser) > 2 * trace::kMaxCellBytes) break;
  }
  csv_fini(&parser, on_cell, on_row, &rows);
  csv_free(&parser);
  if (rows.error()) std::rethrow_exception(rows.error());
}

CellKind kind_of(std::string_view cell) {
  if (holds_clock(cell)) return CellKind::kClock;
  const std::optional<NumberText> number = split_number(cell);
  if (!number) return CellKind::kText;
  return number->unit.empty() ? CellKind::kNumber : CellKind::kQuantity;
}

bool is_left_out(std::string_view cell) {
  constexpr std::array kWords = {"na",   "n/a",  "#n/a", "[n/a]", "nan", "-nan",
                                 "null", "none", "inf",  "-inf",  "ol",  "overload"};
  const bool is_formula_error = cell.starts_with('#') && cell.ends_with('!');
  return is_formula_error || cell.find_first_not_of('-') == std::string_view::npos ||
         std::find(kWords.begin(), kWords.end(), lowered(cell)) != kWords.end();
}

}  // namespace lmprof::import
