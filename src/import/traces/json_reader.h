// Reads a JSON file one value at a time with RapidJSON's SAX reader, so that memory doesn't grow
// with the file. Values come as the file's own text, which is valid until the next call.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "import/traces/input_file.h"

namespace lmprof::import {

// Thrown where the file ends inside a value. Other errors are std::runtime_error.
struct JsonIsCut {};

struct JsonMember {
  std::string_view key;    // without its quotes
  std::string_view value;  // a string keeps its quotes and escapes
  bool is_nested;          // it lies inside another member, and is handed over before that one
};

class JsonReader {
 public:
  using TakeMember = std::function<void(const JsonMember&)>;

  explicit JsonReader(InputFile& input) : input_(&input) {}

  // Skips white space and commas, and gives the next byte without consuming it.
  std::optional<char> next_item();
  // Reads a key and its colon.
  std::string read_key();
  std::string_view read_value();
  // Unlike the others, this has no limit on the value's size.
  void skip_value();
  // Reads an object, and passes `take` its members and those nested one level deeper.
  void read_object(const TakeMember& take);
  // Like read_object, but only for members near the object's start, and consumes nothing.
  void preview_object(const TakeMember& take);

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  enum class Mode { kRead, kSkip, kPreview };
  class Stream;
  class Handler;
  // Offsets from the start of the value being read, whose text may still move in memory.
  struct MemberPlace {
    std::uint32_t key_begin = 0;
    std::uint32_t key_end = 0;
    std::uint32_t value_end = 0;
    bool is_nested = false;
  };

  std::string_view parse(Mode mode);
  void hand_over_members(std::string_view text, const TakeMember& take) const;

  InputFile* input_;
  std::vector<MemberPlace> members_;
};

inline bool is_json_space(char byte) { return static_cast<unsigned char>(byte) <= ' '; }

// Decodes the text between a string's quotes. Raw control characters become spaces. If an escape
// is invalid, as in a Windows path, all escapes stay as they were written.
std::string unescaped(std::string_view text);
bool is_utf8(std::string_view text);

}  // namespace lmprof::import
