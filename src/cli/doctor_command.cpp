// `lmprof doctor`: asks the recorder, here or on a device, what can be measured, and prints that.
// On a device it also makes trial recordings, and prints a block for bug reports.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <iostream>
#include <sstream>
#include <utility>

#include "cli/commands.h"
#include "experiment/doctor/bug_report.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "targets/device.h"
#include "targets/local.h"

namespace lmprof::cli {
namespace {

using doctor::Ability;

// The recorder runs under the command's `env`, and so finds the same program and libraries.
struct CheckupWords {
  explicit CheckupWords(const std::vector<std::string>& words) {
    const auto program =
        words.begin() + static_cast<std::ptrdiff_t>(targets::env_prefix_length(words));
    env.assign(words.begin(), program);
    command.assign(program, words.end());
    flags.insert(flags.end(), {"--check", "on"});
  }

  std::vector<std::string> env;
  std::vector<std::string> flags = targets::recorder_flags({});
  std::vector<std::string> command;
};

struct Checkup {
  std::vector<Ability> abilities;
  // Only a device has these.
  std::optional<doctor::DeviceFacts> facts;
  std::vector<doctor::WayIn> ways_in;
  std::string bug_report;
};

std::vector<Ability> parse(const std::string& text) {
  std::vector<Ability> abilities;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream cells(line);
    std::string answer;
    Ability ability;
    for (std::string* cell : {&answer, &ability.topic, &ability.detail, &ability.fix})
      std::getline(cells, *cell, '\t');
    ability.is_available = answer == "yes";
    if (answer == "yes" || answer == "no") abilities.push_back(ability);
  }
  return abilities;
}

Checkup check_this_machine(const CheckupWords& checkup, const std::string& argv0) {
  std::vector<std::string> words = checkup.env;
  words.push_back(targets::own_recorder(argv0));
  words.insert(words.end(), checkup.flags.begin(), checkup.flags.end());
  words.emplace_back("--");
  words.insert(words.end(), checkup.command.begin(), checkup.command.end());
  const targets::Finished done = targets::run_quietly(words);
  if (done.exit_code != 0)
    throw std::runtime_error("the recorder failed: " + done.error_line() +
                             ". Install lmprof again.");
  return {parse(done.output)};
}

void print_bug_report(std::ostream& out, const std::string& block) {
  out << "For a bug report\n```\n" << block << "```\n";
}

Checkup check_device(const std::string& url, const CheckupWords& words, const std::string& argv0) {
  const targets::Device device(url, targets::program_of(words.command), argv0);
  std::string line = "cd " + device.target().working_folder() + " && ";
  for (const std::string& word : words.env) line += targets::shell_word(word) + " ";
  const targets::Finished done = device.try_script(
      line + device.recorder_line(device.libraries(), words.flags, words.command));
  std::vector<Ability> abilities = parse(done.output);
  if (done.exit_code != 0)
    abilities.push_back({false, "checks", fmt::format("ended with exit code {}", done.exit_code)});

  const doctor::DeviceFacts facts = doctor::ask_facts(device);
  const std::vector<doctor::WayIn> ways_in = doctor::try_ways_in(device);
  const std::string block = doctor::bug_report(LMPROF_VERSION, device, facts, ways_in, abilities);
  if (done.exit_code != 0) {
    // A recorder that crashes on a device is just what a bug report is for.
    print_bug_report(std::cerr, block);
    throw std::runtime_error("can't run the recorder on " + url + ": " + done.error_line() + ".");
  }
  abilities.insert(abilities.begin(), {true, "device", device.platform()});
  return {abilities, facts, ways_in, block};
}

void print_text(const Checkup& checkup) {
  constexpr std::size_t kWidth = 80;
  for (const bool is_available : {true, false}) {
    bool is_first = true;
    for (const Ability& ability : checkup.abilities) {
      if (ability.is_available != is_available) continue;
      if (std::exchange(is_first, false))
        std::cout << (is_available ? "Can be measured\n" : "\nCan't be measured\n");
      std::cout << report::wrap(
                       report::printable("- " + ability.topic + ": " + ability.detail +
                                         (ability.fix.empty() ? "" : ". Fix: " + ability.fix)),
                       kWidth)
                << '\n';
    }
  }
  if (checkup.facts) print_bug_report(std::cout << '\n', checkup.bug_report);
}

void print_json(const Checkup& checkup) {
  using Json = nlohmann::ordered_json;
  const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  const auto number = [](const std::string& value) {
    const Json parsed = Json::parse(value, nullptr, false);
    return parsed.is_number() ? parsed : Json();
  };
  Json all = {{"schema", 1}, {"abilities", Json::array()}};
  for (const auto& [is_available, topic, detail, fix] : checkup.abilities) {
    all["abilities"].push_back(
        {{"topic", topic}, {"available", is_available}, {"detail", detail}, {"fix", text(fix)}});
  }
  if (const std::optional<doctor::DeviceFacts>& facts = checkup.facts) {
    all["device"] = {{"model", text(facts->model)},
                     {"system", text(facts->system)},
                     {"api_level", number(facts->api_level)},
                     {"libc", text(facts->libc)},
                     {"kernel", text(facts->kernel)},
                     {"processor", text(facts->processor)},
                     {"page_bytes", number(facts->page_bytes)},
                     {"selinux_mode", text(facts->selinux_mode)},
                     {"selinux_domain", text(facts->selinux_domain)}};
    for (const auto& [name, works, detail] : checkup.ways_in)
      all["ways_in"].push_back({{"name", name}, {"works", works}, {"detail", detail}});
    all["bug_report"] = checkup.bug_report;
  }
  std::cout << all.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace

int run_doctor(const DoctorOptions& options, const std::string& argv0) {
  const CheckupWords words(options.command);
  const Checkup checkup = options.target ? check_device(*options.target, words, argv0)
                                         : check_this_machine(words, argv0);
  options.format == "json" ? print_json(checkup) : print_text(checkup);
  return 0;
}

}  // namespace lmprof::cli
