#include "import/csv_rows.h"

#include <csv.h>

#include <algorithm>
#include <array>
#include <exception>

#include "import/log_numbers.h"
#include "import/text_file.h"

namespace lmprof::import {
namespace {

using Visit = std::function<void(std::size_t, Cells&)>;

void rejoin_words(Cells& words) {
  Cells cells;
  for (std::string& word : words) {
    if (word.empty()) continue;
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

}  // namespace

void split_rows(std::string_view text, char delimiter, const Visit& visit) {
  struct State {
    const Visit& visit;
    bool is_spaced;
    Cells cells{};
    std::size_t number = 0;
    int last_end = 0;
    std::exception_ptr error{};
  } state{visit, delimiter == ' '};
  const auto on_cell = [](void* text_of_cell, std::size_t size, void* data) {
    static_cast<State*>(data)->cells.emplace_back(
        trimmed({static_cast<const char*>(text_of_cell), size}));
  };
  const auto on_row = [](int end, void* data) {
    State& own = *static_cast<State*>(data);
    const bool is_rest_of_crlf = end == '\n' && own.last_end == '\r' && own.cells.empty();
    own.last_end = end;
    try {
      if (own.is_spaced) rejoin_words(own.cells);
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
