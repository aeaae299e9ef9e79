// Finds the events in a Chrome trace: a list of them, or an object with one as "traceEvents".
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "import/traces/chrome_event.h"
#include "import/traces/input_file.h"

namespace lmprof::import {

// The only metadata that is read, since the rest may hold secrets.
struct ChromeFile {
  std::map<std::string, std::string> gpu_names;  // by id
  std::optional<std::int64_t> base_unix_ns;      // the Unix time at which the file's clock reads 0
  bool is_cut = false;
};

bool starts_like_json(InputFile& input);

// Gets an event and its byte offset in the file. The event is valid only during the call.
using TakeEvent = std::function<void(const ChromeEvent& event, std::size_t offset)>;

ChromeFile read_chrome_file(InputFile& input, const TakeEvent& take);

}  // namespace lmprof::import
