// Finds where a command's output can be interrupted to paint the panel. Engines print a token at a
// time, and a token may end in the middle of a character.
#pragma once

#include <string_view>

namespace lmprof::live {

// The length of the output without an unfinished character or escape sequence at its end.
std::size_t whole_length(std::string_view output);

}  // namespace lmprof::live
