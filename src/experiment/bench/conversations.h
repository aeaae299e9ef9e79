// The conversations that `lmprof bench` replays, and the reader of their file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lmprof::bench {

struct Message {
  std::string role;
  std::string content;

  bool is_prompt() const { return role == "user"; }
};

// The user's prompts and the system's messages, in order. The server writes the answers.
using Conversation = std::vector<Message>;

// docs/tasks/bench.md lists the accepted formats. Throws std::runtime_error.
std::vector<Conversation> read_conversations(const std::filesystem::path& path);

}  // namespace lmprof::bench
