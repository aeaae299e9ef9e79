// A profile cut down to what the page's flame graph can hold.
#pragma once

#include "analysis/samples/profile.h"

namespace lmprof::analysis {

struct Flames {
  // The samples of one stack, in one place and one run of tokens.
  struct Cell {
    std::uint32_t node = 0;
    std::uint32_t place = 0;  // in Profile::places
    std::int32_t token = -1;  // the first of the run; -1 for none
    std::uint64_t samples = 0;
    double ms = 0;
  };

  // As in Profile. The samples of a rare call count for its caller.
  std::vector<CallNode> nodes;
  std::vector<Cell> cells;
  std::int32_t tokens_a_run = 1;
  bool lacks_rare_calls = false;
};

Flames flames_of(const Profile& profile);

}  // namespace lmprof::analysis
