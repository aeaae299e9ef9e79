// `export --to folded`: a line for each stack, with its number of samples, as flamegraph.pl and
// speedscope read it. The outermost frame is the phase.
#include <algorithm>
#include <map>
#include <ranges>

#include "export/export.h"

namespace lmprof::exporters {
namespace {

// The format has no escapes.
std::string folded_name(std::string name) {
  std::ranges::replace(name, ';', ':');
  std::ranges::replace_if(
      name, [](unsigned char byte) { return byte < ' '; }, '?');
  return name;
}

}  // namespace

void write_folded(std::ostream& out, const analysis::Summary& summary) {
  const analysis::Profile& profile = summary.profile;
  std::map<std::pair<std::string, std::uint32_t>, std::uint64_t> counts;  // by phase and node
  for (const analysis::PlacedSample& sample : profile.samples)
    ++counts[{profile.places[sample.place].phase.value_or(kNoPhase), sample.node}];
  for (const auto& [key, count] : counts) {
    out << folded_name(key.first);
    const std::vector<std::uint32_t> stack = profile.stack_of(key.second);
    for (const std::uint32_t node : std::views::reverse(stack))
      out << ';' << folded_name(profile.function_of(node).name);
    out << ' ' << count << '\n';
  }
}

}  // namespace lmprof::exporters
