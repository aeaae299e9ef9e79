// Reads the small files of /sys and /proc.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::sensors {

using Path = std::filesystem::path;

// Both throw Unreadable. The text comes without trailing white space. A unit may follow the number.
std::string read_text(const Path& file);
double read_number(const Path& file);

// The same, but these give an empty text, or no value, if the file can't be read.
std::string text_or_empty(const Path& file);
std::optional<double> number_in(const Path& file);

// The number after `key`, where that starts a line.
std::optional<double> field_of(std::string_view text, std::string_view key);

// False if /proc is missing, or belongs to another PID namespace than this process. An id there
// would mean another process.
bool proc_shows_own_namespace();

bool is_present(const Path& path);
bool can_read(const Path& file);
// The folder's entries whose names begin with `start`, in natural order: "cpu2" before "cpu10".
std::vector<Path> entries(const Path& folder, std::string_view start = "");

// Reads both of the kernel's forms: "0-3,6" and "0 1 2".
std::vector<int> parse_cpu_list(const std::string& text);
std::string format_cpu_list(const std::vector<int>& cpus);

}  // namespace lmprof::sensors
