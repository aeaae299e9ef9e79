// Parses conversations from JSON or JSON Lines: lists of prompts, or OpenAI or ShareGPT messages.
#include "experiment/bench/conversations.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <sstream>

#include "import/text_file.h"

namespace lmprof::bench {
namespace {

constexpr char kForm[] =
    R"(Give a list of conversations, each a list of prompts: [["Hello", "Go on"], ["Why?"]].)";

// Parses one JSON document, or failing that, JSON Lines.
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
  for (const char* key :
       {"messages", "conversations", "conversation", "prompts", "turns", "prompt"}) {
    if (value.contains(key)) return value[key];
  }
  return value;
}

// `content` is a string, or OpenAI's list of parts.
std::string text_of_content(const nlohmann::json& content) {
  if (content.is_string()) return content.get<std::string>();
  std::string text;
  if (!content.is_array()) return text;
  for (const nlohmann::json& part : content) {
    if (!part.contains("text") || !part["text"].is_string())
      throw std::runtime_error("has a part that is not text, such as an image");
    text += (text.empty() ? "" : "\n") + part["text"].get<std::string>();
  }
  return text;
}

// OpenAI's messages have the keys "role" and "content". ShareGPT's have "from" and "value".
void add_message(const nlohmann::json& message, Conversation& conversation) {
  // A tool's result is sent as a user message. The assistant's message with the tool call is
  // dropped, and a server would refuse a result that follows no call.
  static const std::map<std::string, std::string> kSentAs = {{"user", "user"},
                                                             {"human", "user"},
                                                             {"tool", "user"},
                                                             {"function", "user"},
                                                             {"observation", "user"},
                                                             {"system", "system"},
                                                             {"developer", "system"},
                                                             {"assistant", ""},
                                                             {"gpt", ""},
                                                             {"chatgpt", ""},
                                                             {"bot", ""},
                                                             {"model", ""},
                                                             {"function_call", ""}};
  const auto field = [&](const char* key, const char* other_key) {
    const char* found = message.contains(key) ? key : other_key;
    return message.contains(found) ? text_of_content(message[found]) : "";
  };
  const auto role =
      kSentAs.find(message.is_string() ? "user" : import::lowered(field("role", "from")));
  if (role == kSentAs.end())
    throw std::runtime_error("is neither a text nor a message of the user, system or assistant");
  if (role->second.empty()) return;  // the server generates the assistant's messages
  const std::string text =
      message.is_string() ? message.get<std::string>() : field("content", "value");
  if (!text.empty()) return conversation.push_back({role->second, text});
  if (role->second != "system") throw std::runtime_error("has no text");
}

bool is_message(const nlohmann::json& value) {
  return value.is_string() || value.contains("role") || value.contains("from");
}

Conversation conversation_in(const nlohmann::json& item, const std::string& name) {
  nlohmann::json messages = unwrapped(item);
  if (item.is_object() && messages.is_string()) messages = nlohmann::json::array({messages});
  if (!messages.is_array()) throw std::runtime_error(name + " is not a list");
  Conversation conversation;
  for (const char* key : {"system", "system_prompt"}) {
    if (item.contains(key)) add_message({{"role", "system"}, {"content", item[key]}}, conversation);
  }
  for (std::size_t place = 0; place < messages.size(); ++place) {
    try {
      add_message(messages[place], conversation);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("item {} of {} {}", place + 1, name, error.what()));
    }
  }
  return conversation;
}

std::vector<Conversation> conversations_in(const nlohmann::json& root) {
  nlohmann::json list = unwrapped(root);
  if (root.is_object() && list.is_string()) list = nlohmann::json::array({list});
  if (!list.is_array() || list.empty()) throw std::runtime_error("it holds no conversations");
  if (is_message(list[0])) list = nlohmann::json::array({root});
  std::vector<Conversation> conversations;
  for (std::size_t place = 0; place < list.size(); ++place) {
    Conversation conversation =
        conversation_in(list[place], fmt::format("conversation {}", place + 1));
    if (std::ranges::any_of(conversation, &Message::is_prompt))
      conversations.push_back(std::move(conversation));
  }
  if (conversations.empty()) throw std::runtime_error("conversation 1 has no prompt");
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
