// Generates the completion scripts for bash, zsh and fish from the description of the commands.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "cli/help/help.h"

namespace lmprof::cli::help {
namespace {

// Puts a backslash before each character that is in `special`.
std::string escaped(const std::string& text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

// All three shells treat double quotes alike, except that fish does not expand backquotes.
std::string in_quotes(const std::string& text) { return '"' + escaped(text, "\"\\$") + '"'; }

std::string spaced(const std::vector<std::string>& words) {
  return fmt::to_string(fmt::join(words, " "));
}

constexpr char kBashBegin[] = R"bash(_lmprof() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices='' index
  for ((index = 2; index < COMP_CWORD; index++)); do
    [[ ${COMP_WORDS[index]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then
      _command_offset $((index + 1))
    elif ((index + 1 == COMP_CWORD)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
    return
  done
  # Bash splits --flag=value into three words.
  if [[ $word == = ]]; then word=''; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD - 2]}; fi
  case "$((COMP_CWORD > 1)) ${COMP_WORDS[1]} $before $word" in
)bash";

constexpr char kBashEnd[] = R"bash(    *) return ;;
  esac
  compopt +o default
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _lmprof lmprof
)bash";

void write_bash(std::ostream& out, const Program& program) {
  const auto offer = [&](const std::string& pattern, const std::vector<std::string>& choices) {
    out << "    " << pattern << ") choices=" << in_quotes(spaced(choices)) << " ;;\n";
  };
  out << kBashBegin;
  std::vector<std::string> commands = {"--help", "--version"};
  for (const Command& command : program.commands) {
    commands.push_back(command.name);
    std::vector<std::string> flags = {"--help"};
    for (const Flag& flag : command.flags) {
      flags.push_back(flag.names.back());
      if (!flag.value.empty() && !flag.takes_path())
        offer(fmt::format("'1 {} {} '*", command.name, flag.names.back()), flag.choices);
    }
    offer(fmt::format("'1 {} '*' -'*", command.name), flags);
    for (const Flag& argument : command.arguments) {
      if (!argument.takes_path()) offer(fmt::format("'1 {} '*", command.name), argument.choices);
    }
  }
  offer("0*", commands);
  out << kBashEnd;
}

// The ":message:action" part of a spec for zsh's _arguments.
std::string zsh_value(const Flag& flag) {
  if (flag.value.empty()) return "";
  const std::string action = flag.takes_path()      ? "_files"
                             : flag.choices.empty() ? " "
                                                    : "(" + spaced(flag.choices) + ")";
  return ":" + escaped(flag.value, ":") + ":" + action;
}

void write_zsh_arguments(std::ostream& out, const Command& command) {
  const auto add = [&](const std::string& spec) { out << " \\\n      " << in_quotes(spec); };
  out << "    " << command.name << ") _arguments";
  add("--help[Show flags and examples]");
  for (const Flag& flag : command.flags) {
    for (const std::string& name : flag.names) {
      const bool takes_equals = name.starts_with("--") && !flag.value.empty();
      add(fmt::format("{}{}{}[{}]{}", flag.repeats ? "*" : "", name, takes_equals ? "=" : "",
                      escaped(flag.purpose, "[]"), zsh_value(flag)));
    }
  }
  for (const Flag& argument : command.arguments)
    add((argument.repeats ? "*" : "") + zsh_value(argument));
  out << " ;;\n";
}

void write_zsh(std::ostream& out, const Program& program) {
  out << "#compdef lmprof\n_lmprof() {\n  local -a names=(\n";
  for (const Command& command : program.commands)
    out << "    " << in_quotes(command.name + ":" + command.summary) << '\n';
  out << R"zsh(  )
  local dashes=${words[(i)--]}
  if ((CURRENT == 2)); then
    _describe command names
    return
  elif ((dashes < CURRENT)); then
    shift dashes words
    ((CURRENT -= dashes))
    _normal
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
)zsh";
  for (const Command& command : program.commands) write_zsh_arguments(out, command);
  out << R"zsh(  esac
}
# It is either loaded from $fpath by the first completion, or sourced.
if [[ $funcstack[1] == _lmprof ]]; then _lmprof "$@"; else compdef _lmprof lmprof; fi
)zsh";
}

void write_fish(std::ostream& out, const Program& program) {
  out << R"fish(function __lmprof_in
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]; and not contains -- -- $words
end
function __lmprof_command
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))
end
complete -c lmprof -n 'contains -- -- (commandline -opc)' -f -a '(__lmprof_command)'
)fish";
  const auto value_of = [](const Flag& flag) -> std::string {
    if (flag.value.empty()) return "";
    return flag.takes_path() ? " -r" : " -x -a " + in_quotes(spaced(flag.choices));
  };
  for (const Command& command : program.commands) {
    out << "complete -c lmprof -n __fish_use_subcommand -f -a " << command.name << " -d "
        << in_quotes(command.summary) << '\n';
    const std::string start = "complete -c lmprof -n '__lmprof_in " + command.name + "'";
    out << start << " -l help -d 'Show flags and examples'\n";
    for (const Flag& flag : command.flags) {
      out << start;
      for (const std::string& name : flag.names)
        out << (name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1));
      out << value_of(flag) << " -d " << in_quotes(flag.purpose) << '\n';
    }
    for (const Flag& argument : command.arguments) {
      if (!argument.takes_path()) out << start << value_of(argument) << '\n';
    }
  }
}

struct Shell {
  const char* name;
  void (*write)(std::ostream&, const Program&);
};
constexpr std::array kShells = {Shell{"bash", write_bash}, Shell{"zsh", write_zsh},
                                Shell{"fish", write_fish}};

}  // namespace

std::vector<std::string> shell_names() {
  std::vector<std::string> names;
  names.reserve(kShells.size());
  for (const Shell& shell : kShells) names.emplace_back(shell.name);
  return names;
}

void write_completions(std::ostream& out, const std::string& shell, const Program& program) {
  for (const Shell& known : kShells) {
    if (shell == known.name) known.write(out, program);
  }
}

}  // namespace lmprof::cli::help
