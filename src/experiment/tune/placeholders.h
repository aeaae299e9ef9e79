// Fills in a plan's "{name}". "{{name}}" stands for the text "{name}", and "${name}" is a shell's.
// Any other brace is plain text.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace lmprof::tune {

// A value is one word, or for a list any number, which only a whole argument can stand for.
using Values = std::map<std::string, std::vector<std::string>>;

std::vector<std::string> placeholders_in(const std::string& text);

// A placeholder without a value stays as it is.
std::string fill_text(const std::string& text, const Values& values);
// In the script of `sh -c`, values go in so that the shell can't take them for code.
std::vector<std::string> fill_command(const std::vector<std::string>& words, const Values& values);

// What `tune --from` writes where the trace kept no word.
inline constexpr char kBlank[] = "<fill in: ";

// TOML holds only UTF-8, and a file's name need not be that. So a byte is written as {0xe8}.
std::string with_bytes_escaped(const std::string& text);

}  // namespace lmprof::tune
