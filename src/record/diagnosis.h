#pragma once

#include <string>

#include "abi/session.h"

namespace lmprof::record {

// Why a recording of `program` holds no events, and what to do about it.
std::string explain_empty_recording(const std::string& program, const abi::SessionHeader& session);

std::string explain_empty_app(const abi::SessionHeader& session);

}  // namespace lmprof::record
