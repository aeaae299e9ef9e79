// The command that an experiment runs, and the conditions under which it runs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lmprof::harness {

struct Command {
  std::vector<std::string> words;
  std::map<std::string, std::string> environment{};

  // As one would type it in a shell.
  std::string typed() const;
  // The word after one of these flags, or after its "=". The last occurrence wins.
  std::optional<std::string> value_of(const std::vector<std::string>& flags) const;
  // Each word, and each part of one, that could be a file's name.
  std::vector<std::string> possible_files() const;
};

// Splits a line as a shell does. One that needs more of a shell than quotes becomes `sh -c LINE`.
// Throws std::runtime_error.
Command parse_command(const std::string& line);

struct Conditions {
  std::string start = "warm";  // or "cold": whether the command's files are in the page cache
  std::optional<double> cool_to_c;
  double timeout_s = 600;

  // The conditions that affect a result, as text for a journal's identity.
  std::string text() const;
};

// A short hash. It must be the same in every release, since it names files that are kept on disk.
std::string digest_of(const std::string& text);

}  // namespace lmprof::harness
