// Drops the rarest calls, and then joins neighbouring tokens, until a profile is small enough.
#include "analysis/flames.h"

#include <algorithm>
#include <tuple>

namespace lmprof::analysis {
namespace {

constexpr std::size_t kMaxFlameNodes = 10'000;
constexpr std::size_t kMaxFlameCells = 30'000;

// Fills `flames.nodes`, and gives for each of the profile's nodes the one that takes its samples.
std::vector<std::uint32_t> keep_common_calls(const Profile& profile, Flames& flames) {
  std::vector<std::uint64_t> below(profile.nodes.size());
  for (const PlacedSample& sample : profile.samples) ++below[sample.node];
  for (std::size_t node = below.size() - 1; node > 0; --node)
    below[profile.nodes[node].caller] += below[node];
  std::vector<std::uint64_t> ranked = below;
  std::ranges::sort(ranked, std::greater());
  const std::uint64_t too_few = ranked.size() > kMaxFlameNodes ? ranked[kMaxFlameNodes] : 0;
  flames.lacks_rare_calls = too_few > 0;
  flames.nodes = {{}};
  std::vector<std::uint32_t> kept(below.size());
  for (std::size_t node = 1; node < below.size(); ++node) {
    kept[node] = kept[profile.nodes[node].caller];
    if (below[node] <= too_few) continue;
    flames.nodes.push_back({kept[node], profile.nodes[node].function});
    kept[node] = static_cast<std::uint32_t>(flames.nodes.size() - 1);
  }
  return kept;
}

}  // namespace

Flames flames_of(const Profile& profile) {
  Flames flames;
  const std::vector<std::uint32_t> kept = keep_common_calls(profile, flames);
  std::int32_t last_token = 0;
  for (const PlacedSample& sample : profile.samples)
    last_token = std::max(last_token, sample.token);
  for (;; flames.tokens_a_run *= 10) {
    const bool is_last_try = flames.tokens_a_run > std::min(last_token, 100'000'000);
    std::map<std::tuple<std::uint32_t, std::uint32_t, std::int32_t>, Flames::Cell> cells;
    for (const PlacedSample& sample : profile.samples) {
      const std::int32_t token =
          sample.token < 0 ? -1 : sample.token - sample.token % flames.tokens_a_run;
      const Flames::Cell empty{kept[sample.node], sample.place, token};
      Flames::Cell& cell = cells.try_emplace({empty.node, empty.place, token}, empty).first->second;
      ++cell.samples;
      cell.ms += sample.ms;
      if (cells.size() > kMaxFlameCells && !is_last_try) break;
    }
    if (cells.size() > kMaxFlameCells && !is_last_try) continue;
    for (const auto& [key, cell] : cells) flames.cells.push_back(cell);
    return flames;
  }
}

}  // namespace lmprof::analysis
