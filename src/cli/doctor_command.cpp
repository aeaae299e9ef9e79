// `lmprof doctor`: asks the recorder, here or on a device, what can be measured, and prints that.
#include <nlohmann/json.hpp>

#include <iostream>
#include <sstream>
#include <utility>

#include "cli/commands.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "targets/device.h"
#include "targets/local.h"

namespace lmprof::cli {
namespace {

struct Ability {
  std::string answer;
  std::string topic;
  std::string detail;
  std::string fix;
};

std::string ask_recorder(const DoctorOptions& options, const std::string& argv0) {
  std::vector<std::string> words = targets::recorder_flags({});
  words.insert(words.end(), {"--check", "on"});
  // The recorder runs under the command's `env`, and so finds the same program and libraries.
  const auto program = options.command.begin() +
                       static_cast<std::ptrdiff_t>(targets::env_prefix_length(options.command));
  const std::vector<std::string> env(options.command.begin(), program);
  const std::vector<std::string> command(program, options.command.end());
  if (options.target) {
    const targets::Device device(*options.target, targets::program_of(command), argv0);
    std::string line = "cd " + device.target().working_folder() + " && ";
    for (const std::string& word : env) line += targets::shell_word(word) + " ";
    line += device.recorder_line(device.libraries(), words, command);
    return "yes\tdevice\t" + device.platform() + "\t\n" +
           device.run_script("run the recorder", line);
  }
  words.insert(words.begin(), targets::own_recorder(argv0));
  words.insert(words.begin(), env.begin(), env.end());
  words.emplace_back("--");
  words.insert(words.end(), command.begin(), command.end());
  const targets::Finished done = targets::run_quietly(words);
  if (done.exit_code != 0)
    throw std::runtime_error("the recorder failed: " + done.error_line() +
                             ". Install lmprof again.");
  return done.output;
}

std::vector<Ability> parse(const std::string& text) {
  std::vector<Ability> abilities;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream cells(line);
    Ability ability;
    for (std::string* cell : {&ability.answer, &ability.topic, &ability.detail, &ability.fix})
      std::getline(cells, *cell, '\t');
    if (ability.answer == "yes" || ability.answer == "no") abilities.push_back(ability);
  }
  return abilities;
}

void print_text(const std::vector<Ability>& abilities) {
  constexpr std::size_t kWidth = 80;
  for (const std::string answer : {"yes", "no"}) {
    bool is_first = true;
    for (const Ability& ability : abilities) {
      if (ability.answer != answer) continue;
      if (std::exchange(is_first, false))
        std::cout << (answer == "yes" ? "Can be measured\n" : "\nCan't be measured\n");
      std::cout << report::wrap(
                       report::printable("- " + ability.topic + ": " + ability.detail +
                                         (ability.fix.empty() ? "" : ". Fix: " + ability.fix)),
                       kWidth)
                << '\n';
    }
  }
}

void print_json(const std::vector<Ability>& abilities) {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const auto& [answer, topic, detail, fix] : abilities) {
    list.push_back({{"topic", topic},
                    {"available", answer == "yes"},
                    {"detail", detail},
                    {"fix", fix.empty() ? Json() : Json(fix)}});
  }
  std::cout << Json{{"schema", 1}, {"abilities", list}}.dump(2, ' ', false,
                                                             Json::error_handler_t::replace)
            << '\n';
}

}  // namespace

int run_doctor(const DoctorOptions& options, const std::string& argv0) {
  const std::vector<Ability> abilities = parse(ask_recorder(options, argv0));
  options.format == "json" ? print_json(abilities) : print_text(abilities);
  return 0;
}

}  // namespace lmprof::cli
