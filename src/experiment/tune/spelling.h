// Helps with a misspelt name.
#pragma once

#include <string>
#include <vector>

namespace lmprof::tune {

// A sentence, without its full stop, that names the nearest valid word and then all of them.
std::string nearest_to(const std::string& word, const std::vector<std::string>& valid);

}  // namespace lmprof::tune
