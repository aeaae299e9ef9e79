// Words the block for a bug report, and masks whatever in it would identify the device or its user.
#include "experiment/doctor/bug_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "report/wording.h"

namespace lmprof::doctor {
namespace {

// Every device of a kind has these names, and they are also ordinary words of the block.
constexpr std::array<std::string_view, 5> kCommonNames = {"adb", "localhost", "root", "shell",
                                                          "user"};
constexpr std::array<std::string_view, 2> kTopicsOfCommand = {"engine", "level of detail"};

// Replaces `secret` wherever it is not part of a longer word.
void mask(std::string& text, const std::string& secret, const std::string& stand_in) {
  if (secret.empty() || secret == "/") return;
  const auto is_in_word = [&](std::size_t place) {
    return place < text.size() && std::isalnum(static_cast<unsigned char>(text[place])) != 0;
  };
  for (std::size_t place = text.find(secret); place != std::string::npos;) {
    const bool is_whole = !is_in_word(place - 1) && !is_in_word(place + secret.size());
    if (is_whole) text.replace(place, secret.size(), stand_in);
    place = text.find(secret, place + (is_whole ? stand_in.size() : 1));
  }
}

std::string masked(std::string text, const targets::Device& device, const DeviceFacts& facts) {
  mask(text, device.libraries(), "<build>");
  mask(text, device.own_folder(), "<lmprof>");
  mask(text, facts.home, "~");
  mask(text, device.url(), "<device>");
  for (const std::string& name : facts.private_names) {
    if (std::ranges::count(kCommonNames, name) == 0) mask(text, name, "<name>");
  }
  return report::printable(text);
}

std::string followed_by(const std::string& fact, const char* between, const std::string& more) {
  return fact.empty() || more.empty() ? fact : fact + between + more;
}

}  // namespace

std::string bug_report(const std::string& version, const targets::Device& device,
                       const DeviceFacts& facts, const std::vector<WayIn>& ways_in,
                       const std::vector<Ability>& abilities) {
  std::string block = fmt::format("lmprof: {}, for {}, over {}\n", version, device.platform(),
                                  device.target().is_android_shell() ? "adb" : "ssh");
  const auto add = [&](const std::string& label, const std::string& text) {
    block += label + ": " + (text.empty() ? "unknown" : masked(text, device, facts)) + "\n";
  };
  add("model", facts.model);
  add("system", followed_by(facts.system, ", API level ", facts.api_level));
  add("C library", facts.libc);
  add("kernel", facts.kernel);
  add("processor", facts.processor);
  add("page size", facts.page_bytes.empty() ? "" : facts.page_bytes + " bytes");
  add("SELinux", facts.selinux_mode.empty() && facts.selinux_domain.empty()
                     ? "none"
                     : followed_by(facts.selinux_mode.empty() ? "on" : facts.selinux_mode,
                                   ", domain ", facts.selinux_domain));
  for (const WayIn& way : ways_in) add(way.name, (way.works ? "works, " : "FAILS, ") + way.detail);
  for (const Ability& ability : abilities) {
    if (std::ranges::count(kTopicsOfCommand, ability.topic) == 0)
      add(ability.topic, (ability.is_available ? "yes, " : "no, ") + ability.detail);
  }
  return block;
}

}  // namespace lmprof::doctor
