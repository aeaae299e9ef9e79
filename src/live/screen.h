// Reserves the bottom rows of the terminal (standard error) for the panel of `record --live`. All
// other output scrolls above them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lmprof::live {

struct Size {
  int rows = 0;
  int columns = 0;
  bool operator==(const Size&) const = default;
};

Size terminal_size();
void write_to_terminal(std::string_view bytes);

// Each of these is one write, and leaves the cursor and the colours as they were.
void reserve_rows(int count, Size size);
void paint_reserved_rows(const std::vector<std::string>& lines);
void release_rows();

}  // namespace lmprof::live
