// Which power rails make up a device's energy. The property "rail.<name>" holds a rail's rank.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace lmprof::trace {

// Rails of one rank never contain each other, so the total is the sum of the rails of the lowest
// rank that was measured. A rail has no rank if it lies inside another, or if that is unknown.
enum class RailRank { kBoard = 1, kChipRails, kComponents, kBattery, kOnlyRail };

// Picks the rails of a Jetson that add up to its module's power. Empty for an unknown model.
inline std::vector<std::string> jetson_total(const std::vector<std::string>& rails) {
  const std::vector<std::vector<std::string>> models = {
      {"VDD_IN"},
      {"POM_5V_IN"},
      {"VIN"},
      {"VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"},    // AGX Orin, whose VDDQ is inside the last
      {"GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"}};  // AGX Xavier
  const auto is_there = [&](const std::string& rail) {
    return std::find(rails.begin(), rails.end(), rail) != rails.end();
  };
  for (const auto& model : models) {
    if (std::all_of(model.begin(), model.end(), is_there)) return model;
  }
  return {};
}

}  // namespace lmprof::trace
