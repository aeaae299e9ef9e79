// The flags of `record` that make it a flight recorder: --keep and --save-when.
#pragma once

#include <CLI/CLI.hpp>

#include "targets/request.h"

namespace lmprof::cli {

void declare_flight_flags(CLI::App& command, targets::RecordRequest& request);

}  // namespace lmprof::cli
