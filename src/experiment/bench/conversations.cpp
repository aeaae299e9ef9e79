#include "experiment/bench/conversations.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <sstream>

#include "import/text_file.h"

namespace lmprof::bench {
namespace {

constexpr char kForm[] =
    R"(Give a list of conversations, each a list of prompts: [["Hello", "Go on"], ["Why?"]].)";

// One document, or else one on each line.
nlohmann::json parse_list(const std::string& text) {
  try {
    return nlohmann::json::parse(text, nullptr, true, true);
  } catch (const nlohmann::json::parse_error& whole_error) {
    nlohmann::json list = nlohmann::json::array();
    std::istringstream lines(text);
    int number = 0;
    for (std::string line; std::getline(lines, line);) {
      ++number;
      if (import::trimmed(line).empty()) continue;
      list.push_back(nlohmann::json::parse(line, nullptr, false));
      if (!list.back().is_discarded()) continue;
      if (list.size() > 1) throw std::runtime_error(fmt::format("line {} is not JSON", number));
      const std::string message = whole_error.what();
      throw std::runtime_error(message.substr(message.find("] ") + 2));
    }
    return list;
  }
}

const nlohmann::json& unwrapped(const nlohmann::json& value) {
  for (const char* key : {"messages", "conversations", "prompts", "turns"}) {
    if (value.contains(key)) return value[key];
  }
  return value;
}

// OpenAI's messages have a role and a content, and ShareGPT's are from someone and have a value.
void add_message(const nlohmann::json& message, Conversation& conversation) {
  const auto field = [&](const char* key, const char* other_key) {
    const char* found = message.contains(key) ? key : other_key;
    return message.contains(found) && message[found].is_string() ? message[found].get<std::string>()
                                                                 : "";
  };
  const std::string role = message.is_string() ? "user" : field("role", "from");
  const std::string text =
      message.is_string() ? message.get<std::string>() : field("content", "value");
  if (role == "assistant" || role == "gpt") return;  // the server writes its own
  if (role != "user" && role != "human" && role != "system")
    throw std::runtime_error("is neither a text nor a message of the user, system or assistant");
  if (text.empty()) throw std::runtime_error("has no text");
  if (role == "system") conversation.system += text;
  if (role != "system") conversation.prompts.push_back(text);
}

std::vector<Conversation> conversations_in(const nlohmann::json& root) {
  nlohmann::json list = unwrapped(root);
  if (!list.is_array() || list.empty()) throw std::runtime_error("it holds no conversations");
  if (list[0].is_string() || list[0].contains("role") || list[0].contains("from"))
    list = nlohmann::json::array({list});
  std::vector<Conversation> conversations;
  for (const nlohmann::json& item : list) {
    Conversation& conversation = conversations.emplace_back();
    const std::string name = fmt::format("conversation {}", conversations.size());
    const nlohmann::json& messages = unwrapped(item);
    if (!messages.is_array()) throw std::runtime_error(name + " is not a list");
    for (std::size_t place = 0; place < messages.size(); ++place) {
      try {
        add_message(messages[place], conversation);
      } catch (const std::runtime_error& error) {
        throw std::runtime_error(fmt::format("item {} of {} {}", place + 1, name, error.what()));
      }
    }
    if (conversation.prompts.empty()) throw std::runtime_error(name + " has no prompt");
  }
  return conversations;
}

}  // namespace

std::vector<Conversation> read_conversations(const std::filesystem::path& path) {
  std::string hint;
  try {
    const std::string text = import::read_text_file(path);
    hint = std::string(". ") + kForm;
    return conversations_in(parse_list(text));
  } catch (const std::exception& error) {
    throw std::runtime_error(path.string() + ": " + error.what() + hint);
  }
}

}  // namespace lmprof::bench
