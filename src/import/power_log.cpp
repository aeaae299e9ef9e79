// Reads a power log in any format, sorts and cleans its samples, and checks that they fit the run.
#include "import/power_log.h"

#include <algorithm>
#include <cmath>

#include "import/errors.h"
#include "import/log_times.h"
#include "import/power_values.h"
#include "import/text_file.h"
#include "trace/limits.h"

namespace lmprof::import {
namespace {

// A meter may sample several times a second but log only whole seconds. This spreads the samples of
// each second evenly over it. The first and last seconds are partial, so they get the usual
// spacing.
void spread_equal_times(Samples& samples) {
  std::vector<std::size_t> starts;
  double tick = 1;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    if (index > 0 && samples[index].first == samples[index - 1].first) continue;
    if (index > 0) tick = std::min(tick, samples[index].first - samples[index - 1].first);
    starts.push_back(index);
  }
  if (starts.size() * 3 > samples.size() * 2) return;  // only a few rows repeat a time
  starts.push_back(samples.size());
  const std::size_t usual = starts.size() > 2 ? starts[2] - starts[1] : 0;
  for (std::size_t group = 0; group + 1 < starts.size(); ++group) {
    const std::size_t count = starts[group + 1] - starts[group];
    const std::size_t places =
        group == 0 || group + 2 == starts.size() ? std::max(count, usual) : count;
    const std::size_t first = group == 0 ? places - count : 0;
    for (std::size_t index = 0; index < count; ++index) {
      samples[starts[group] + index].first +=
          tick * static_cast<double>(first + index) / static_cast<double>(places);
    }
  }
}

void check_overlap(const Samples& samples, const PowerOptions& options, const Run& run) {
  const double first = samples.front().first;
  const double last = samples.back().first;
  if (last > 0 && first < run.seconds) return;
  constexpr double kZoneStep = 1800;
  const double to_middle = (run.seconds - first - last) / 2;
  const double by_zone = std::round(to_middle / kZoneStep) * kZoneStep;
  const bool is_zone =
      std::abs(by_zone) <= 26 * 3600 && last + by_zone > 0 && first + by_zone < run.seconds;
  std::string fix = "If the meter's clock is off, give --power-offset in seconds.";
  if (!options.start && format_time(first + 1e-3, run).ends_with("00:00:00")) {
    fix = "If its times count from its own start, give --power-start.";
  } else if (is_zone) {
    fix = fmt::format("If it is in another time zone, add --power-offset={}.",
                      std::llround(options.offset_s + by_zone));
  }
  refuse("it does not overlap the run. It goes from {} to {}, and the run from {} to {}. {}",
         format_time(first, run), format_time(last, run), format_time(0, run),
         format_time(run.seconds, run), fix);
}

void check_step(const Samples& samples, const Run& run) {
  constexpr double kSlowestMeterS = 60;
  const double step = usual_step(samples);
  if (step <= std::max(run.seconds, kSlowestMeterS)) return;
  refuse(
      "its samples are {} s apart, which is longer than the run. Check the unit of its times, or "
      "log more often.",
      std::llround(step));
}

}  // namespace

PowerLog read_power_log(const std::filesystem::path& path, const PowerOptions& options,
                        const Run& run) {
  try {
    const std::string text = read_text_file(path, trace::kMaxLineBytes);
    PowerLog log = is_tegrastats(text) ? read_tegrastats(text, options, run)
                                       : read_power_csv(text, options, run);
    Samples& samples = log.watts;
    if (samples.size() < 2)
      refuse("it holds fewer than two samples. Check that it is the meter's log.");
    if (samples.front().first > samples.back().first) std::reverse(samples.begin(), samples.end());
    std::ranges::stable_sort(samples, {}, &Samples::value_type::first);
    spread_equal_times(samples);
    drop_overloads(samples);
    make_positive(samples);
    for (auto& sample : samples) sample.first += options.offset_s;
    check_overlap(samples, options, run);
    check_step(samples, run);
    return log;
  } catch (const std::runtime_error& error) {
    refuse("--power {}: {}", path.string(), error.what());
  }
}

}  // namespace lmprof::import
