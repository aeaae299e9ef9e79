#include "import/traces/json_scanner.h"

#include <cctype>

#include "import/past_limit.h"
#include "import/traces/chrome_event.h"
#include "trace/limits.h"

namespace lmprof::import {
namespace {

void replace_non_ascii(std::string& text, std::size_t from) {
  const std::string bytes = text.substr(from);
  text.resize(from);
  for (const char byte : bytes) text += (byte & 0x80) != 0 ? '?' : byte;
}

}  // namespace

void JsonScanner::fail(std::string_view expected) const {
  throw std::runtime_error("broken JSON at " + input_->describe(input_->offset()) + ": expected " +
                           std::string(expected) + ". Mend it there, or save the trace again.");
}

char JsonScanner::current() {
  const std::string_view rest = input_->peek(1);
  if (rest.empty()) throw JsonIsCut{};
  return rest[0];
}

void JsonScanner::refuse(std::size_t limit, std::string_view unit) const {
  throw PastLimit("the JSON value at " + input_->describe(input_->offset()), limit, unit,
                  "Remove it from the file.");
}

void JsonScanner::append(std::string* out, char byte) const {
  if (out == nullptr) return;
  if (out->size() >= trace::kMaxJsonValueBytes) refuse(trace::kMaxJsonValueBytes, "bytes");
  *out += byte;
}

void JsonScanner::take(std::string* out) {
  append(out, current());
  input_->skip(1);
}

char JsonScanner::next_token() {
  while (is_json_space(current())) input_->skip(1);
  return current();
}

std::optional<char> JsonScanner::next_item() {
  for (; !input_->peek(1).empty(); input_->skip(1)) {
    if (!is_json_space(current()) && current() != ',') return current();
  }
  return std::nullopt;
}

std::string JsonScanner::read_key() {
  std::string key;
  scan_key(&key);
  key.pop_back();
  return key;
}

std::string JsonScanner::read_value() {
  std::string value;
  scan_value(&value, 0);
  return value;
}

void JsonScanner::scan_key(std::string* out) {
  if (next_token() != '"') fail("a key in double quotes");
  scan_string(out);
  if (next_token() != ':') fail("':'");
  take(out);
}

void JsonScanner::scan_value(std::string* out, std::size_t depth) {
  switch (next_token()) {
    case '{':
      return scan_items(out, depth, '}');
    case '[':
      return scan_items(out, depth, ']');
    case '"':
      return scan_string(out);
    default:
      return scan_word(out);
  }
}

void JsonScanner::scan_items(std::string* out, std::size_t depth, char closer) {
  if (depth == trace::kMaxJsonDepth) refuse(trace::kMaxJsonDepth, "nested lists and objects");
  take(out);
  for (bool is_first = true; next_token() != closer; is_first = false) {
    if (!is_first) append(out, ',');
    if (closer == '}') scan_key(out);
    scan_value(out, depth + 1);
    if (next_token() == closer) break;
    if (current() != ',') fail(closer == '}' ? "',' or '}'" : "',' or ']'");
    input_->skip(1);
  }
  take(out);
}

void JsonScanner::scan_string(std::string* out) {
  const std::size_t start = out != nullptr ? out->size() : 0;
  take(out);
  for (bool is_escaped = false; is_escaped || current() != '"'; input_->skip(1)) {
    const char byte = current();
    is_escaped = !is_escaped && byte == '\\';
    append(out, static_cast<unsigned char>(byte) < ' ' ? ' ' : byte);
  }
  take(out);
  if (out != nullptr && !is_utf8(std::string_view(*out).substr(start)))
    replace_non_ascii(*out, start);
}

void JsonScanner::scan_word(std::string* out) {
  const auto is_in_word = [](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '-' || byte == '+' ||
           byte == '.';
  };
  if (!is_in_word(current())) fail("a value");
  while (is_in_word(current())) take(out);
}

}  // namespace lmprof::import
