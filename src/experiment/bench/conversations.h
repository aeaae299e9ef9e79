#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lmprof::bench {

struct Conversation {
  std::string system;
  std::vector<std::string> prompts;
};

// docs/bench.md lists the forms that it takes. Throws std::runtime_error.
std::vector<Conversation> read_conversations(const std::filesystem::path& path);

}  // namespace lmprof::bench
