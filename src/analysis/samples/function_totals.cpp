// Sums the samples of each stack in each phase first, so that a stack is walked only once for each.
#include "analysis/samples/function_totals.h"

#include <algorithm>
#include <utility>

namespace lmprof::analysis {

std::vector<FunctionTotal> add_up_functions(const Profile& profile) {
  std::vector<FunctionTotal> totals(profile.functions.size());
  std::map<std::pair<std::uint32_t, std::uint32_t>, double> ms_by_place_and_node;
  double all_ms = 0;
  for (const PlacedSample& sample : profile.samples) {
    FunctionTotal& total = totals[profile.nodes[sample.node].function];
    ++total.samples;
    total.self_ms += sample.ms;
    all_ms += sample.ms;
    ms_by_place_and_node[{sample.place, sample.node}] += sample.ms;
  }

  std::vector<std::map<std::optional<std::string>, double>> ms_by_phase(totals.size());
  std::vector<const double*> last_counted(totals.size());
  for (const auto& [key, ms] : ms_by_place_and_node) {
    for (const std::uint32_t node : profile.stack_of(key.second)) {
      const std::uint32_t function = profile.nodes[node].function;
      if (std::exchange(last_counted[function], &ms) == &ms) continue;
      totals[function].total_ms += ms;
      ms_by_phase[function][profile.places[key.first].phase] += ms;
    }
  }

  for (std::size_t function = 0; function < totals.size(); ++function) {
    FunctionTotal& total = totals[function];
    if (total.total_ms <= 0) continue;
    total.function = profile.functions[function].name;
    total.module = profile.functions[function].module;
    total.percent = 100 * total.self_ms / all_ms;
    total.main_phase = std::ranges::max_element(ms_by_phase[function], {}, [](const auto& entry) {
                         return entry.second;
                       })->first;
  }
  std::erase_if(totals, [](const FunctionTotal& total) { return total.total_ms <= 0; });
  std::ranges::stable_sort(totals, std::greater(), [](const FunctionTotal& total) {
    return std::pair(total.self_ms, total.total_ms);
  });
  return totals;
}

}  // namespace lmprof::analysis
