#include "experiment/validate/counters.h"

#include <array>
#include <cmath>
#include <sstream>

#include "analysis/summary.h"

namespace lmprof::validate {

std::map<std::string, Counter> counters_in(const std::string& log) {
  // The first that a line holds counts.
  constexpr std::array<std::pair<std::string_view, const char*>, 3> kLabels = {
      {{"prompt eval time =", analysis::kPrefill},
       {"eval time =", analysis::kDecode},
       {"sampling time =", analysis::kSampling}}};
  std::map<std::string, Counter> counters;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    // That one leaves out gathering the candidates, which is much of the phase.
    if (line.find("llama_perf_sampler_print") != std::string::npos) continue;
    for (const auto& [label, phase] : kLabels) {
      const std::size_t place = line.find(label);
      if (place == std::string::npos) continue;
      std::istringstream words(line.substr(place + label.size()));
      std::string number;
      std::string unit;
      double ms = 0;
      if (!(words >> number >> unit) || unit != "ms" || !(std::istringstream(number) >> ms)) break;
      Counter& counter = counters[phase];
      counter.ms += ms;
      const std::size_t digits = number.size() - std::min(number.find('.'), number.size() - 1) - 1;
      counter.step_ms += std::pow(10, -static_cast<double>(digits));
      if (std::uint64_t tokens = 0; words >> unit >> tokens && unit == "/")
        counter.tokens = counter.tokens.value_or(0) + tokens;
      break;
    }
  }
  return counters;
}

}  // namespace lmprof::validate
