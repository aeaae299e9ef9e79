// Reads the output of a Jetson's tegrastats, which has a line for each sample:
//   10-01-2026 11:05:58 RAM 8207/62878MB ... VDD_IN 4210mW/4100mW
// A rail's first figure is its instantaneous power. Older releases leave out the "mW".
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "import/errors.h"
#include "import/log_times.h"
#include "import/text_file.h"
#include "trace/rails.h"

namespace lmprof::import {
namespace {

std::map<std::string, double> rails_in(const std::string& line) {
  std::map<std::string, double> watts;
  std::istringstream words(line);
  for (std::string name, word; words >> word; name = word) {
    char* rest = nullptr;
    const double milliwatts = std::strtod(word.c_str(), &rest);
    const std::string_view after = rest;
    const bool is_bare_pair =
        after.starts_with('/') && after.find_first_not_of("/0123456789") == std::string_view::npos;
    if (rest != word.c_str() && (after.starts_with("mW") || is_bare_pair))
      watts[name] = milliwatts / 1000;
  }
  return watts;
}

std::vector<std::string> choose_rails(const std::map<std::string, double>& watts,
                                      const PowerOptions& options) {
  std::vector<std::string> names;
  for (const auto& [name, value] : watts) {
    if (options.column && lowered(name) == lowered(*options.column)) return {name};
    names.push_back(name);
  }
  if (std::vector<std::string> total = trace::jetson_total(names);
      !total.empty() && !options.column)
    return total;
  if (names.empty()) refuse("it shows no power rail. Run tegrastats with sudo.");
  refuse("{}. Choose one of {} with --power-column.",
         options.column ? "it has no rail " + *options.column
                        : "it is not known which rails make up the whole",
         fmt::join(names, ", "));
}

}  // namespace

bool is_tegrastats(std::string_view text) { return contains(text.substr(0, 4096), "MB (lfb "); }

PowerLog read_tegrastats(std::string_view text, const PowerOptions& options, const Run& run) {
  PowerLog log;
  std::vector<std::string> rails;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    const std::size_t start = line.find("RAM ");
    if (start == std::string::npos) continue;
    const std::optional<double> time = parse_any_time(line.substr(0, start), run);
    if (!time) refuse("its lines have no times. Log it again with `tegrastats | ts %.s`.");
    const std::map<std::string, double> watts = rails_in(line);
    if (rails.empty()) rails = choose_rails(watts, options);
    // The last line may have been cut.
    if (!std::ranges::all_of(rails, [&](const std::string& rail) { return watts.contains(rail); }))
      continue;
    double sum = 0;
    for (const std::string& rail : rails) sum += watts.at(rail);
    log.watts.emplace_back(*time, sum);
  }
  log.column = fmt::format("{}", fmt::join(rails, " + "));
  return log;
}

}  // namespace lmprof::import
