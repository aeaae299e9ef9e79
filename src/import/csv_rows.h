// Splits a CSV file into rows of cells, and tells what kind of thing a cell holds.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::import {

using Cells = std::vector<std::string>;

// Rows are numbered as a spreadsheet shows them. With a space for the delimiter, any run of spaces
// is one, and a unit stays with its name or number.
void split_rows(std::string_view text, char delimiter,
                const std::function<void(std::size_t number, Cells&)>& visit);

// A quantity is a number with a unit. A clock holds h:mm:ss, with or without a date.
enum class CellKind { kText, kNumber, kQuantity, kClock };
CellKind kind_of(std::string_view cell);

// Empty, or a meter's or a spreadsheet's word for no reading.
bool is_left_out(std::string_view cell);

}  // namespace lmprof::import
