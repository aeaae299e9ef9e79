// Turns the names that programs give to markers into ids. Each distinct name is stored, and matched
// against the --phase-marker rules, only once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "probe/runtime/session.h"

namespace lmprof::probe::markers {

// A program may make up names without end. Those beyond the limit all become "(other)", and are
// counted.
inline constexpr std::size_t kMaxLabels = 1 << 16;
inline constexpr std::size_t kMaxLabelBytes = 1024;

struct Label {
  NameId name;           // 0 for a null or empty text
  std::uint32_t number;  // below kMaxLabels, and 0 for the shared name
  NameId phase;          // the phase name that a --phase-marker rule gives it, or 0
  std::uint32_t tokens;  // that phase's number of tokens
};

// The first form is fast when the same text is passed at the same address again, as a literal is.
Label label_for(const char* text);
Label label_for(std::string_view text);

}  // namespace lmprof::probe::markers
