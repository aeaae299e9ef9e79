// Reads a text file as Linux, Windows or a spreadsheet saves it, and has helpers for its text.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lmprof::import {

// Converts UTF-16 to UTF-8, and drops a byte order mark. Other bytes stay as they are. Throws
// std::runtime_error.
std::string read_text_file(const std::filesystem::path& path,
                           std::size_t longest_line = std::string::npos);

// Removes white space and no-break spaces from both ends.
std::string_view trimmed(std::string_view text);
// Changes only ASCII letters.
std::string lowered(std::string_view text);

inline constexpr std::string_view kDigits = "0123456789";
inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace lmprof::import
