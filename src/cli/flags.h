// The command line: each command's flags and examples. Only the flags and main.cpp know the parser,
// which takes longer to compile than all the commands together.
#pragma once

#include <CLI/CLI.hpp>

#include <functional>

#include "cli/help/help.h"

namespace lmprof::cli {

struct Invocation {
  std::string argv0;
  std::vector<std::string> command;  // the words after --, if the subcommand takes a command
};

struct Subcommand {
  CLI::App* parser;
  std::function<int(const Invocation&)> run;
  std::vector<help::Example> examples;
  std::string details;
  std::string trailing_command;  // such as "-- COMMAND..."; empty if it takes none
};

std::vector<Subcommand> declare_commands(CLI::App& app, const help::Program& program);

// The subcommand as plain data, for the help, the man page and the completions.
help::Command describe(const Subcommand& command);

}  // namespace lmprof::cli
