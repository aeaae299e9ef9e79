// Formats the usage lines and the --help text, wrapped at 80 columns.
#include "cli/help/help.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

namespace lmprof::cli::help {
namespace {

constexpr std::size_t kWidth = 80;
constexpr std::size_t kFlagColumn = 26;
constexpr std::size_t kCommandColumn = 15;

// Writes `heading`, and beside it the words of `text`, which start at `column` on every line.
void write_entry(std::ostream& out, std::string heading, std::size_t column,
                 const std::string& text) {
  std::string line = std::move(heading);
  const auto end_line = [&] { out << std::exchange(line, "") << '\n'; };
  if (!line.empty() && line.size() + 2 > column) end_line();
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > column && line.size() + 1 + word.size() > kWidth) end_line();
    line.resize(line.size() > column ? line.size() + 1 : column, ' ');
    line += word;
  }
  end_line();
}

void write_flags(std::ostream& out, const char* title, const std::vector<Flag>& flags) {
  if (!flags.empty()) out << '\n' << title << ":\n";
  for (const Flag& flag : flags)
    write_entry(out, "  " + flag.heading(), kFlagColumn, flag.explanation());
}

void write_examples(std::ostream& out, const std::vector<Example>& examples) {
  out << "\nExamples:\n";
  for (const Example& example : examples)
    out << "  # " << example.purpose << "\n  " << example.line << '\n';
}

}  // namespace

bool Flag::takes_path() const {
  constexpr std::array kPaths = {"BASE", "CONVERSATIONS", "FILE", "FOLDER", "LOG",
                                 "NEW",  "PACKAGE|APK",   "PLAN", "TRACE"};
  return std::find(kPaths.begin(), kPaths.end(), value) != kPaths.end();
}

std::string Flag::heading() const {
  return fmt::format("{}{}{}", fmt::join(names, ", "), names.empty() || value.empty() ? "" : " ",
                     value);
}

std::string Flag::explanation() const {
  std::string text = purpose;
  if (!choices.empty()) text += fmt::format(": {}", fmt::join(choices, ", "));
  text += '.';
  if (!usual.empty()) text += " Default: " + usual + '.';
  if (repeats && !names.empty()) text += " May be repeated.";
  if (!needs.empty()) text += " Needs " + needs + '.';
  return text;
}

std::string Command::usage() const {
  std::string text = "lmprof " + name;
  for (const Flag& argument : arguments) {
    const std::string word = argument.value + (argument.repeats ? "..." : "");
    text += argument.is_required ? " " + word : " [" + word + "]";
  }
  for (const Flag& flag : flags) {
    if (flag.is_required) text += " " + flag.names.front() + " " + flag.value;
  }
  if (std::any_of(flags.begin(), flags.end(), [](const Flag& flag) { return !flag.is_required; }))
    text += " [OPTION]...";
  return trailing_command.empty() ? text : text + " " + trailing_command;
}

void write_overview(std::ostream& out, const Program& program) {
  out << "lmprof: " << kSummary << "\n\nUsage: lmprof COMMAND [OPTION]...\n"
      << "       lmprof --help | --version\n\nCommands:\n";
  for (const Command& command : program.commands)
    write_entry(out, "  " + command.name, kCommandColumn, command.summary);
  write_examples(out, {program.commands.front().examples.front(),
                       {"See a command's flags and examples", "lmprof record --help"}});
}

void write_help(std::ostream& out, const Command& command) {
  out << "Usage: " << command.usage() << "\n\n";
  write_entry(out, "", 0, command.summary + ". " + command.details);
  write_flags(out, "Arguments", command.arguments);
  write_flags(out, "Options", command.flags);
  write_examples(out, command.examples);
}

}  // namespace lmprof::cli::help
