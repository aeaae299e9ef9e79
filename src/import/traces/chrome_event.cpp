#include "import/traces/chrome_event.h"

#include <simdjson.h>

#include <cstring>

#include "trace/limits.h"

namespace lmprof::import {
namespace {

namespace json = simdjson::ondemand;

// Keeps the parser from running off the end of a text that stops inside an event.
constexpr std::string_view kTail = "] 0 0 0 ]";

// Reads past a shorter key, which the text's padding allows.
inline bool is_key(const char* key, std::string_view wanted) {
  return key[wanted.size()] == '"' && std::memcmp(key, wanted.data(), wanted.size()) == 0;
}

// The parser skips nested values without minding their depth.
bool is_too_deep(std::string_view event) {
  if (event.size() <= 2 * trace::kMaxJsonDepth) return false;
  std::size_t depth = 0;
  bool is_in_string = false;
  for (std::size_t place = 0; place < event.size(); ++place) {
    const char byte = event[place];
    if (byte == '\\') ++place;
    if (byte == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if ((byte == '[' || byte == '{') && ++depth > trace::kMaxJsonDepth) return true;
    if (byte == ']' || byte == '}') --depth;
  }
  return false;
}

// These give false for malformed JSON.
template <class Nested>
bool read_nested(json::value& value, std::string_view& text) {
  Nested nested;
  return value.get(nested) == simdjson::SUCCESS && nested.raw_json().get(text) == simdjson::SUCCESS;
}

inline bool read_text(json::value& value, std::string_view& text) {
  text = value.raw_json_token();
  const char first = text.empty() ? ',' : text[0];
  if (first == ',' || first == ':' || first == '}' || first == ']') return false;
  if (first == '[' && !read_nested<json::array>(value, text)) return false;
  if (first == '{' && !read_nested<json::object>(value, text)) return false;
  while (is_json_space(text.back())) text.remove_suffix(1);
  if (first == '"') {
    text = {text.data() + 1, text.size() - 2};
  } else if (first == 'n' && text == "null") {
    text = {};
  } else if (text.size() > 2 && text.ends_with(".0")) {
    text.remove_suffix(2);  // an id that went through a table of floats is still that id
  }
  return true;
}

bool read_arguments(json::value& value, ChromeEvent& event) {
  json::object object;
  if (value.get_object().get(object) != simdjson::SUCCESS) return false;
  for (auto item : object) {
    json::field field;
    if (std::move(item).get(field) != simdjson::SUCCESS) return false;
    ChromeEvent::Argument& argument = event.arguments.emplace_back();
    argument.key = field.key().raw();
    if (!read_text(field.value(), argument.value)) return false;
  }
  return true;
}

inline std::string_view* field_for(const char* key, ChromeEvent& event) {
  if (is_key(key, "ph")) return &event.type;
  if (is_key(key, "ts")) return &event.time;
  if (is_key(key, "pid")) return &event.pid;
  if (is_key(key, "tid")) return &event.tid;
  if (is_key(key, "cat")) return &event.category;
  if (is_key(key, "name")) return &event.name;
  if (is_key(key, "dur")) return &event.duration;
  return is_key(key, "id") || is_key(key, "id2") ? &event.id : nullptr;
}

bool read_event(json::value& value, ChromeEvent& event) {
  event.arguments.clear();
  event = {.arguments = std::move(event.arguments)};
  json::object object;
  if (value.get_object().get(object) != simdjson::SUCCESS) return false;
  for (auto item : object) {
    json::field field;
    if (std::move(item).get(field) != simdjson::SUCCESS) return false;
    const char* key = field.key().raw();
    const char first = *field.value().raw_json_token().data();
    std::string_view unused;
    std::string_view* text = field_for(key, event);
    if (text == &event.tid) event.has_text_tid = first == '"';
    const bool is_sound = first == '{' && is_key(key, "args")
                              ? read_arguments(field.value(), event)
                              : read_text(field.value(), text != nullptr ? *text : unused);
    if (!is_sound) return false;
  }
  return true;
}

}  // namespace

std::string_view ChromeEvent::argument(std::string_view key) const {
  for (const Argument& each : arguments) {
    if (is_key(each.key, key)) return each.value;
  }
  return {};
}

struct EventParser::State {
  // A name with an invalid escape, such as a Windows path, stays as it was written.
  void unescape_name() {
    if (event.name.find('\\') == std::string_view::npos) return;
    std::string_view plain;
    const std::string quoted = '"' + std::string(event.name) + '"';
    if (name_parser.parse(quoted).get(plain) == simdjson::SUCCESS) event.name = plain;
  }

  json::parser parser;
  simdjson::dom::parser name_parser;
  std::string list;
  ChromeEvent event;
};

EventParser::EventParser() : state_(std::make_unique<State>()) {}
EventParser::~EventParser() = default;

std::size_t EventParser::parse(std::string_view text, const Take& take) {
  std::string& list = state_->list;
  const std::size_t size = list.assign("[").append(text).append(kTail).size();
  list.append(simdjson::SIMDJSON_PADDING, ' ');
  const char* start = list.data() + 1;

  json::document document;
  json::array events;
  if (state_->parser.iterate(list.data(), size, list.size()).get(document) != simdjson::SUCCESS ||
      document.get_array().get(events) != simdjson::SUCCESS) {
    return 0;
  }
  std::size_t taken = 0;
  for (auto item : events) {
    json::value value;
    if (item.get(value) != simdjson::SUCCESS) break;
    const char* begin = value.raw_json_token().data();
    const char* end = nullptr;
    if (!read_event(value, state_->event) ||
        document.current_location().get(end) != simdjson::SUCCESS || end > start + text.size() ||
        is_too_deep({begin, end})) {
      break;
    }
    state_->unescape_name();
    take(state_->event, static_cast<std::size_t>(begin - start));
    taken = static_cast<std::size_t>(end - start);
  }
  return taken;
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

}  // namespace lmprof::import
