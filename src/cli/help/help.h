// The commands as plain data. The help, the man page and the completions are all written from it,
// so none of them can fall behind the parser.
#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace lmprof::cli::help {

inline constexpr char kSummary[] =
    "show where each token's time went, on an engine that nobody modified";

struct Flag {
  std::vector<std::string> names;  // with their dashes; empty for a positional argument
  std::string value;               // such as FILE; empty for a switch
  std::vector<std::string> choices;
  std::string purpose;
  std::string usual;  // the default value, in words
  std::string needs;  // a flag that must be given with this one
  bool is_required = false;
  bool repeats = false;

  bool takes_path() const;
  // As in "-o, --output FILE".
  std::string heading() const;
  // The purpose, choices, default and constraints, as sentences.
  std::string explanation() const;
};

struct Example {
  std::string purpose;
  std::string line;
};

struct Command {
  std::string name;
  std::string summary;
  std::string details;
  std::string trailing_command;
  std::vector<Flag> arguments;
  std::vector<Flag> flags;
  std::vector<Example> examples;

  std::string usage() const;
};

struct Program {
  std::string version;
  std::vector<Command> commands;
};

void write_overview(std::ostream& out, const Program& program);
void write_help(std::ostream& out, const Command& command);
void write_man_page(std::ostream& out, const Program& program);

std::vector<std::string> shell_names();
void write_completions(std::ostream& out, const std::string& shell, const Program& program);

}  // namespace lmprof::cli::help
