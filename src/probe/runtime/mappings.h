// Reads this process's mappings from /proc/self/maps, without allocating.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <span>
#include <string_view>
#include <utility>

#include "probe/runtime/own_memory.h"

namespace lmprof::probe {

struct MappedRange {
  AddressRange range;
  int protection;  // as for mprotect
};

// A line starts "7f00-7f10 r-xp ".
inline MappedRange mapping_in(std::string_view line) {
  MappedRange mapping{};
  const char* end = line.data() + line.size();
  const char* next = std::from_chars(line.data(), end, mapping.range.begin, 16).ptr;
  if (next != end) next = std::from_chars(next + 1, end, mapping.range.end, 16).ptr;
  if (end - next > 3) {
    mapping.protection = (next[1] == 'r' ? PROT_READ : 0) | (next[2] == 'w' ? PROT_WRITE : 0) |
                         (next[3] == 'x' ? PROT_EXEC : 0);
  }
  return mapping;
}

// Calls visit(mapping) for each. False if /proc is missing.
bool for_each_mapping(auto visit) {
  const int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::array<char, 1024> text;
  std::array<char, 40> line;
  std::size_t length = 0;
  for (ssize_t count = 0; (count = read(file, text.data(), text.size())) > 0;) {
    for (const char letter : std::span(text.data(), count)) {
      if (letter == '\n') visit(mapping_in({line.data(), std::exchange(length, 0)}));
      if (letter != '\n' && length < line.size()) line[length++] = letter;
    }
  }
  close(file);
  return true;
}

}  // namespace lmprof::probe
