// Parses the command line, runs the command, and turns what it throws into a line and an exit code.
#include <algorithm>
#include <iostream>

#include "cli/flags.h"
#include "targets/interrupts.h"

namespace lmprof::cli {
namespace {

constexpr int kBadUsage = 2;
// `record` passes on the command's exit code, so its own must be one that commands don't use.
constexpr int kRecordFailure = 125;

// Without --, the command starts at the first word that is not an option.
std::vector<std::string> command_of(const CLI::App& parsed,
                                    const std::vector<std::string>& from_dashes) {
  std::vector<std::string> command = parsed.remaining();
  const bool has_own_dashes = command.empty() && !from_dashes.empty();
  if (!command.empty() && command.front().starts_with('-'))
    throw CLI::ExtrasError({command.front()});
  command.insert(command.end(), from_dashes.begin() + (has_own_dashes ? 1 : 0), from_dashes.end());
  return command;
}

int run(std::vector<std::string> words) {
  help::Program program{.version = LMPROF_VERSION};
  CLI::App app("", "lmprof");
  app.set_version_flag("--version", "lmprof " + program.version);
  app.require_subcommand(0, 1);
  const std::vector<Subcommand> commands = declare_commands(app, program);
  for (const Subcommand& command : commands) program.commands.push_back(describe(command));

  if (words.size() > 1 && words[1] == "--") words.erase(words.begin() + 1);  // added by a wrapper
  if (words.size() > 1 && (words[1] == "help" || words[1] == "-h" || words[1] == "--help")) {
    words.erase(words.begin() + 1);
    words.insert(words.begin() + (words.size() > 1 ? 2 : 1), "--help");
  }
  const std::string name = words.size() > 1 ? words[1] : "";
  const auto chosen = std::find_if(commands.begin(), commands.end(), [&](const Subcommand& one) {
    return one.parser->get_name() == name;
  });
  const bool is_known = chosen != commands.end();
  if (!is_known && !name.empty() && !name.starts_with('-')) {
    std::cerr << "lmprof: there is no command `" << name
              << "`. See `lmprof --help`, or to profile it, `lmprof record -- COMMAND`.\n";
    return kBadUsage;
  }

  // The profiled command's words are kept from the parser, which would take some for lmprof's
  // flags.
  const auto dashes = is_known && !chosen->trailing_command.empty()
                          ? std::find(words.begin(), words.end(), "--")
                          : words.end();
  const std::vector<std::string> from_dashes(dashes, words.end());
  words.erase(dashes, words.end());
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend() - 1));
    if (is_known) return chosen->run({words.front(), command_of(*chosen->parser, from_dashes)});
    help::write_overview(std::cerr, program);
  } catch (const CLI::CallForHelp&) {
    is_known ? help::write_help(std::cout, describe(*chosen))
             : help::write_overview(std::cout, program);
    return 0;
  } catch (const CLI::Success& version) {
    return app.exit(version);
  } catch (const CLI::ParseError& error) {
    std::cerr << "lmprof: " << error.what() << ". See `lmprof " << (is_known ? name + " " : "")
              << "--help`.\n";
  } catch (const std::exception& error) {
    // Ctrl-C also kills lmprof's child processes, so report the interrupt and not their failure.
    if (const int signal = targets::noted_interrupt(); signal != 0) {
      std::cerr << "lmprof: stopped.\n";
      return 128 + signal;
    }
    std::cerr << "lmprof: " << error.what() << '\n';
  }
  return name == "record" ? kRecordFailure : kBadUsage;
}

}  // namespace
}  // namespace lmprof::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in flags.cpp can throw.
int main(int argc, char** argv) { return lmprof::cli::run({argv, argv + argc}); }
