#include "import/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

namespace lmprof::import {
namespace {

// Null for any other text. Without a byte order mark, the zero half of its first letter tells.
const char* utf16_form_of(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return "UTF-16";
  if (bytes.size() < 2 || (bytes[0] == '\0') == (bytes[1] == '\0')) return nullptr;
  return bytes[0] == '\0' ? "UTF-16BE" : "UTF-16LE";
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::ostringstream whole;
  if (!file) throw std::runtime_error(std::string(std::strerror(errno)) + ". Check the path.");
  whole << file.rdbuf();
  std::string bytes = std::move(whole).str();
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
  if (unread > 1)
    throw std::runtime_error("it starts as UTF-16 does, but is not. Save it again as UTF-8.");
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
  for (char& character : lower)
    character =
        character >= 'A' && character <= 'Z' ? static_cast<char>(character - 'A' + 'a') : character;
  return lower;
}

}  // namespace lmprof::import
