// Reads a text file in any encoding that people save, and tidies pieces of it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lmprof::import {

// As UTF-8, without a byte order mark. Throws std::runtime_error.
std::string read_text_file(const std::filesystem::path& path,
                           std::size_t longest_line = std::string::npos);

std::string_view trimmed(std::string_view text);
std::string lowered(std::string_view text);

}  // namespace lmprof::import
