// One event of Chrome's Trace Event format, as views into the file's text.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace lmprof::import {

// A field that is absent or null is empty. Strings are without their quotes.
struct ChromeEvent {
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
  std::vector<std::pair<std::string_view, std::string_view>> arguments;  // keys and values

  // A list or an object is given as its JSON.
  std::string_view argument(std::string_view wanted) const {
    for (const auto& [key, value] : arguments) {
      if (key == wanted) return value;
    }
    return {};
  }
};

}  // namespace lmprof::import
