// LiteRT's op profile, in whichever form it was saved. It has totals for each node, and no
// timeline.
#pragma once

#include "import/traces/conversion.h"
#include "import/traces/input_file.h"

namespace lmprof::import {

// Each node's name repeats its subgraph's, so a longer one is cut.
inline constexpr std::size_t kLongestSubgraphName = 64;

struct LitertNode {
  std::string subgraph;  // empty if the profile doesn't say
  std::string type;
  std::string name;
  std::uint64_t calls = 0;
  double total_us = 0;
  bool is_inside_delegate = false;  // the delegate's own node covers its time too
};

struct LitertProfile {
  std::vector<LitertNode> nodes;
  std::uint64_t missing_nodes = 0;  // that a table counts but does not list
  bool is_cut = false;
  bool follows_others = false;  // the file has earlier profiles, which are left out
};

// Each gives no nodes if the file is not of its form. Only the first leaves the input unread.
LitertProfile litert_profile_in_protobuf(InputFile& input);
LitertProfile litert_profile_in_text(InputFile& input);

void convert_litert_profile(const LitertProfile& profile, Conversion& conversion);

}  // namespace lmprof::import
