// The command line: each command's flags and examples. Only flags.cpp and main.cpp know the parser,
// which takes longer to compile than all the commands together.
#pragma once

#include <CLI/CLI.hpp>

#include <functional>

#include "cli/help/help.h"

namespace lmprof::cli {

struct Invocation {
  std::string own_name;
  std::vector<std::string> command;  // after --, for those that take one
};

struct Subcommand {
  CLI::App* parser;
  std::function<int(const Invocation&)> run;
  std::vector<help::Example> examples;
  std::string details;
  std::string trailing_command;  // as the usage shows it, if it takes one
};

std::vector<Subcommand> declare_commands(CLI::App& app, const help::Program& program);

// What the help, the man page and the completions say of it.
help::Command describe(const Subcommand& command);

}  // namespace lmprof::cli
