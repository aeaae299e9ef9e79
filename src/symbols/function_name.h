// Turns a symbol into the name that a report shows for the function.
#pragma once

#include <string>

namespace lmprof::symbols {

// Demangles a C++ name, and leaves out its return type and parameters, so overloads share a name.
// A template's arguments stay, since they tell one kernel from another, unless they are very long.
std::string function_name(const std::string& symbol);

}  // namespace lmprof::symbols
