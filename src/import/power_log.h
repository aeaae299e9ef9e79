// Reads an external meter's log for `report --power`: CSV, tegrastats, or MLPerf's spl.txt.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lmprof::import {

// The --power-* flags of `report`.
struct PowerOptions {
  std::optional<std::string> column;  // its name, its number from 1, or the label of its rows
  std::optional<std::string> unit;
  std::optional<std::string> start;  // the wall-clock time of a log that counts from zero
  std::optional<char> decimal;
  double offset_s = 0;  // added to the log's times
};

// The recording that the log is joined to.
struct Run {
  std::int64_t start_unix_ns = 0;
  double seconds = 0;
  std::int64_t utc_offset_s = 0;  // the recorded device's, for times without a zone
};

// Pairs of seconds since the run's start, and watts.
using Samples = std::vector<std::pair<double, double>>;

struct PowerLog {
  std::string column;
  Samples watts;
};

// Throws std::runtime_error with a message for the user.
PowerLog read_power_log(const std::filesystem::path& path, const PowerOptions& options,
                        const Run& run);

// The reader of each format. Its samples are in the file's order, without --power-offset.
PowerLog read_power_csv(std::string_view text, const PowerOptions& options, const Run& run);
bool is_tegrastats(std::string_view text);
PowerLog read_tegrastats(std::string_view text, const PowerOptions& options, const Run& run);

}  // namespace lmprof::import
