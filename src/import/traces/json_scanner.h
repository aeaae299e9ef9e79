// Reads JSON byte by byte. That is slow, but it mends what real writers get wrong, and knows the
// very byte of what it can't mend.
#pragma once

#include <optional>
#include <string>

#include "import/traces/input_file.h"

namespace lmprof::import {

// Thrown where the file ends inside a value.
struct JsonIsCut {};

class JsonScanner {
 public:
  explicit JsonScanner(InputFile& input) : input_(&input) {}

  // The next byte that is neither white space nor a comma, which stays unread.
  std::optional<char> next_item();
  // A key and its colon. Gives the key with its quotes.
  std::string read_key();
  // Without trailing commas, raw control characters or invalid UTF-8. Bare words such as NaN stay.
  std::string read_value();
  void skip_value() { scan_value(nullptr, 0); }

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  [[noreturn]] void refuse(std::size_t limit, std::string_view unit) const;
  char next_token();
  // These add to `out`, unless it is null.
  void append(std::string* out, char byte) const;
  void take(std::string* out);
  void scan_key(std::string* out);
  void scan_value(std::string* out, std::size_t depth);
  void scan_items(std::string* out, std::size_t depth, char closer);
  void scan_string(std::string* out);
  void scan_word(std::string* out);
  char current();

  InputFile* input_;
};

}  // namespace lmprof::import
