// Reads the timers that llama.cpp keeps itself, and prints when it ends.
#include <array>
#include <cmath>
#include <sstream>

#include "engines/llama/parts.h"

namespace lmprof::engines::llama {

Timers timers_in(const std::string& log) {
  // The first label that matches counts, since "prompt eval time" contains "eval time".
  constexpr std::array<std::pair<std::string_view, const char*>, 3> kLabels = {
      {{"prompt eval time =", "prefill"},
       {"eval time =", "decode"},
       {"sampling time =", "sampling"}}};
  Timers timers;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    // This timer leaves out gathering the candidates, which is much of the sampling phase.
    if (line.find("llama_perf_sampler_print") != std::string::npos) continue;
    for (const auto& [label, phase] : kLabels) {
      const std::size_t place = line.find(label);
      if (place == std::string::npos) continue;
      std::istringstream words(line.substr(place + label.size()));
      std::string number;
      std::string unit;
      double ms = 0;
      if (!(words >> number >> unit) || unit != "ms" || !(std::istringstream(number) >> ms)) break;
      Timer& timer = timers[phase];
      timer.ms += ms;
      const std::size_t digits = number.size() - std::min(number.find('.'), number.size() - 1) - 1;
      timer.step_ms += std::pow(10, -static_cast<double>(digits));
      if (std::uint64_t tokens = 0; words >> unit >> tokens && unit == "/")
        timer.tokens = timer.tokens.value_or(0) + tokens;
      break;
    }
  }
  return timers;
}

}  // namespace lmprof::engines::llama
