// A meter's log, with each flag of `report --power` or without it.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "fuzz/input.h"
#include "import/power_log.h"

namespace lmprof::fuzz {
namespace {

// The bits of the first byte, before the log, choose the flags.
import::PowerOptions options_in(char bits) {
  import::PowerOptions options;
  if ((bits & 1) != 0) options.start = "2026-01-02 03:04:00";
  if ((bits & 2) != 0) options.unit = "mW";
  if ((bits & 4) != 0) options.column = (bits & 16) != 0 ? "a:3" : "2";
  if ((bits & 8) != 0) options.decimal = ',';
  return options;
}

}  // namespace

void try_input(std::string_view input) {
  if (input.empty()) return;
  // From 2026-01-02 03:04:05 UTC.
  constexpr import::Run kRun{.start_unix_ns = 1'767'323'045'000'000'000, .seconds = 10};
  import::Samples samples;
  try {
    samples = import::read_power_log(MemoryFile(input.substr(1)).path(), options_in(input[0]), kRun)
                  .watts;
  } catch (const std::runtime_error&) {
    return;
  }
  for (const auto& [seconds, watts] : samples) {
    require(std::isfinite(seconds * 1e9), "times are finite");
    require(watts >= 0 && std::isfinite(watts), "power is finite, and not negative");
  }
  require(samples.size() >= 2, "there are two samples at least");
  require(std::ranges::is_sorted(samples, {}, &import::Samples::value_type::first),
          "samples are in order");
}

}  // namespace lmprof::fuzz
