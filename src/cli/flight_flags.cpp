// Reads the times, sizes and conditions that --keep and --save-when take.
#include "cli/flight_flags.h"

#include <map>

namespace lmprof::cli {
namespace {

// Each needs its unit, in the right case: "100M" could mean minutes or megabytes.
std::optional<double> amount_in(const std::string& text,
                                const std::map<std::string, double>& units) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto unit = units.find(CLI::detail::trim_copy(text.substr(digits)));
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (unit == units.end() || digits == 0 || end != text.c_str() + digits) return std::nullopt;
  return number * unit->second;
}

std::optional<double> seconds_in(const std::string& text) {
  return amount_in(text, {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
}

void read_keep(const std::string& text, targets::RecordRequest& request) {
  const std::optional<double> seconds = seconds_in(text);
  const std::optional<double> bytes =
      amount_in(text, {{"MB", 1e6}, {"GB", 1e9}, {"MiB", 1 << 20}, {"GiB", 1 << 30}});
  if (seconds && *seconds >= 1 && *seconds <= 1e7) {
    request.keep_s = seconds;
  } else if (bytes && *bytes >= 1e6 && *bytes <= 1e12) {
    request.keep_bytes = static_cast<std::uint64_t>(*bytes);
  } else {
    throw CLI::ValidationError("--keep", "can't keep " + text +
                                             ". Give a time from 1s, such as 10m, or a size from "
                                             "1MB, such as 200MB");
  }
}

void read_condition(const std::string& text, targets::RecordRequest& request) {
  const std::size_t sign = text.find('>');
  const std::string what = CLI::detail::trim_copy(text.substr(0, sign));
  const std::optional<double> seconds =
      sign != std::string::npos ? seconds_in(CLI::detail::trim_copy(text.substr(sign + 1)))
                                : std::nullopt;
  if (!seconds || *seconds > 1e7 ||
      (what != "token" && what != "first-token" && what != "request")) {
    throw CLI::ValidationError("--save-when",
                               text +
                                   " is no condition. Give one such as 'token>500ms', "
                                   "'first-token>2s' or 'request>1m', in quotes");
  }
  double& limit = request.save_above_s.try_emplace(what, *seconds).first->second;
  limit = std::min(limit, *seconds);
}

}  // namespace

void declare_flight_flags(CLI::App& command, targets::RecordRequest& request) {
  CLI::Option* keep =
      command
          .add_option_function<std::string>(
              "--keep", [&request](const std::string& text) { read_keep(text, request); },
              "Drop older ops, and so bound the trace")
          ->type_name("TIME|SIZE");
  const auto read_conditions = [&request](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) read_condition(text, request);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--save-when", read_conditions, "But not those of a slow token, first-token or request")
      ->type_name("WHAT>TIME")
      ->allow_extra_args(false)
      ->needs(keep);
}

}  // namespace lmprof::cli
