// Finds the events in a Chrome trace: a list of them, or an object with one as "traceEvents".
#pragma once

#include <map>
#include <optional>

#include "import/traces/chrome_event.h"
#include "import/traces/input_file.h"

namespace lmprof::import {

// Metadata may hold secrets, so this is all of it that is read.
struct ChromeFile {
  std::map<std::string, std::string> gpu_names;  // by id
  std::optional<std::int64_t> base_unix_ns;      // from which the times count
  bool is_cut = false;
};

bool starts_like_json(InputFile& input);

// `take` gets each event with its offset in the file.
ChromeFile read_chrome_file(InputFile& input, const EventParser::Take& take);

}  // namespace lmprof::import
