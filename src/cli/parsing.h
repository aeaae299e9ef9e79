// What the files that declare commands and flags share. Only they know the parser.
#pragma once

#include <CLI/CLI.hpp>

#include <functional>

namespace lmprof::cli {

struct Invocation {
  std::string own_name;
  std::vector<std::string> command;  // after --, for those that take one
};

struct Subcommand {
  CLI::App* parser;
  std::function<int(const Invocation&)> run;
};

inline CLI::Validator in_seconds() {
  const CLI::AsNumberWithUnit units(
      std::map<std::string, double>{{"ms", 0.001}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  return (units & CLI::Range(0.0, 1e7)).description("");
}

// bench, diff, tune and predict.
std::vector<Subcommand> declare_experiments(CLI::App& app);

}  // namespace lmprof::cli
