// Detects an unfinished UTF-8 character or terminal escape sequence at the end of some output.
#include "live/whole_sequences.h"

#include <algorithm>

namespace lmprof::live {
namespace {

// `rest` is what follows the escape character.
bool is_whole_sequence(std::string_view rest) {
  if (rest.empty()) return false;
  // A control string, such as a window title, ends at BEL, CAN or SUB. It may also end at another
  // escape character, but `rest` follows the last of those.
  if (std::string_view("]PX^_").find(rest.front()) != std::string_view::npos)
    return rest.find_first_of("\a\x18\x1a") != std::string_view::npos;
  const bool has_parameters = rest.front() == '[';
  return std::any_of(rest.begin() + (has_parameters ? 1 : 0), rest.end(),
                     [&](unsigned char byte) { return byte >= (has_parameters ? '@' : '0'); });
}

}  // namespace

std::size_t whole_length(std::string_view output) {
  const std::size_t escape = output.rfind('\x1b');
  if (escape != std::string_view::npos && !is_whole_sequence(output.substr(escape + 1)))
    return escape;
  for (std::size_t present = 1; present <= std::min<std::size_t>(3, output.size()); ++present) {
    const auto byte = static_cast<unsigned char>(output[output.size() - present]);
    if ((byte & 0xc0) == 0x80) continue;
    const std::size_t needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
    return output.size() - (present < needed ? present : 0);
  }
  return output.size();
}

}  // namespace lmprof::live
