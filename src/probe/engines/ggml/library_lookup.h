// Finds the libggml-base among the loaded libraries, and reads its version.
#pragma once

#include <string_view>

#include "probe/hooks/module.h"

namespace lmprof::probe::ggml {

// The libggml-base that holds `function`, or that the library holding it is linked to.
Module base_module(const void* function);
Module base_module(const Module& user);

// Whether the functions that run a graph give a status, as they do since March 2024. Before that,
// most gave true for success, or nothing at all.
bool gives_statuses(const Module& base);

// Empty if the library doesn't give its version.
std::string_view version_of(const Module& base);

}  // namespace lmprof::probe::ggml
