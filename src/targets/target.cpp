// Picks ssh or adb from the URL given to --on, and quotes words for a device's shell.
#include "targets/target.h"

#include <stdexcept>

namespace lmprof::targets {

std::unique_ptr<Target> Target::open(const std::string& url) {
  std::string address = url.substr(std::min<std::size_t>(url.size(), 6));
  if (address.ends_with('/')) address.pop_back();
  if (url.starts_with("ssh://") && !address.empty() && !address.starts_with('-'))
    return open_ssh(address);
  if (url.starts_with("adb://")) return open_adb(address);
  throw std::runtime_error("--on " + url +
                           ": not a target. Give ssh://[user@]host[:port] or adb://[serial].");
}

std::string shell_word(const std::string& word) {
  constexpr char kPlain[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) return word;
  // A quote is written without a backslash, which fish and sh read differently.
  std::string quoted = "'";
  for (const char character : word)
    quoted += character == '\'' ? "'\"'\"'" : std::string(1, character);
  return quoted + "'";
}

}  // namespace lmprof::targets
