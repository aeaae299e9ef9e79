// Fills in a plan's "{name}". "{{name}}" stands for the text "{name}", and "${name}" is a shell's.
// Any other brace is plain text.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace lmprof::tune {

// Each placeholder's words, by name. A list value has any number of words, which become separate
// arguments only if the placeholder is a whole argument.
using Values = std::map<std::string, std::vector<std::string>>;

std::vector<std::string> placeholders_in(const std::string& text);

// A placeholder without a value stays as it is.
std::string fill_text(const std::string& text, const Values& values);
// In the script of `sh -c`, values go in so that the shell can't take them for code.
std::vector<std::string> fill_command(const std::vector<std::string>& words, const Values& values);

// Starts the blank that `tune --from` writes in place of a word that the trace masked.
inline constexpr char kBlank[] = "<fill in: ";

// TOML holds only UTF-8, and a file's name need not be that. So a byte is written as {0xe8}.
std::string with_bytes_escaped(const std::string& text);

}  // namespace lmprof::tune
