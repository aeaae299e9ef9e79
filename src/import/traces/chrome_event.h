// One event of Chrome's Trace Event format, as views into the file's text.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::import {

// A field that is absent or null is empty. Strings are without their quotes.
struct ChromeEvent {
  struct Argument {
    const char* key;  // ends at its closing quote
    std::string_view value;
  };

  std::string_view type;  // "ph"
  std::string_view category;
  std::string_view name;
  std::string_view pid;
  std::string_view tid;
  std::string_view id;
  // Left as text, because a double can't hold the nanoseconds of a time since 1970.
  std::string_view time;
  std::string_view duration;
  bool has_text_tid = false;
  std::vector<Argument> arguments;

  // A list or an object is given as its JSON.
  std::string_view argument(std::string_view key) const;
};

class EventParser {
 public:
  using Take = std::function<void(const ChromeEvent& event, std::size_t offset)>;

  EventParser();
  ~EventParser();

  // `text` is events with commas between them, and may stop anywhere outside a string. Hands over
  // the leading ones that are whole and well-formed, and gives the bytes that they take.
  std::size_t parse(std::string_view text, const Take& take);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

inline bool is_json_space(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

bool is_utf8(std::string_view text);

}  // namespace lmprof::import
