// Reads a whole text file with a limit on line length, and converts UTF-16 with iconv.
#include "import/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "import/errors.h"

namespace lmprof::import {
namespace {

// iconv's name for the encoding if it is UTF-16, or else null. Without a byte order mark, UTF-16 is
// recognised by the zero byte in its first letter.
const char* utf16_form_of(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return "UTF-16";
  if (bytes.size() < 2 || (bytes[0] == '\0') == (bytes[1] == '\0')) return nullptr;
  return bytes[0] == '\0' ? "UTF-16BE" : "UTF-16LE";
}

// Lines are checked as they come, since a device such as /dev/zero has no end.
std::string read_bytes(const std::filesystem::path& path, std::size_t longest_line) {
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse("{}. Check the path.", std::strerror(errno));
  std::string bytes;
  std::size_t line_bytes = 0;
  for (std::array<char, 1 << 16> block{}; file;) {
    file.read(block.data(), block.size());
    const std::string_view more(block.data(), static_cast<std::size_t>(file.gcount()));
    for (const char byte : more) {
      line_bytes = byte == '\n' || byte == '\r' ? 0 : line_bytes + 1;
      if (line_bytes > longest_line)
        refuse_past_limit("a line", longest_line, "bytes", "Check that it is the meter's log.");
    }
    bytes += more;
  }
  return bytes;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, std::size_t longest_line) {
  std::string bytes = read_bytes(path, longest_line);
  if (bytes.starts_with("\xef\xbb\xbf")) return bytes.substr(3);
  const char* encoding = utf16_form_of(bytes);
  if (encoding == nullptr) return bytes;

  std::string text(bytes.size() * 3 / 2, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 1) refuse("it starts as UTF-16 does, but is not. Save it again as UTF-8.");
  text.resize(text.size() - room);
  return text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  for (std::size_t size = 0; size != text.size();) {
    size = text.size();
    text.remove_prefix(
        text.starts_with(kNoBreakSpace) ? 2 : std::min(text.find_first_not_of(" \t\r\n"), size));
    text.remove_suffix(
        text.ends_with(kNoBreakSpace) ? 2 : text.size() - (text.find_last_not_of(" \t\r\n") + 1));
  }
  return text;
}

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& character : lower) {
    if (character >= 'A' && character <= 'Z') character += 'a' - 'A';
  }
  return lower;
}

}  // namespace lmprof::import
