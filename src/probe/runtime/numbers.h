// Parses decimal numbers without strtol. Newer versions of glibc link strtol under another name,
// which musl lacks, and host/other_libc.h explains why the probe can't import such a name.
#pragma once

#include <charconv>
#include <cstring>

namespace lmprof::probe {

// The decimal number at the start of `text`, or 0. `rest` gets what follows it.
template <class Number>
Number read_number(const char* text, const char** rest = nullptr) {
  Number number = 0;
  text += std::strspn(text, " +");
  const char* end = std::from_chars(text, text + std::strspn(text, "-0123456789"), number).ptr;
  if (rest != nullptr) *rest = end;
  return number;
}

}  // namespace lmprof::probe
