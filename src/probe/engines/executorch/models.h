// What the probe keeps for each loaded method. The methods of one program are one context.
#pragma once

#include <optional>

#include "probe/engines/executorch/instructions.h"
#include "probe/engines/executorch/method.h"

namespace lmprof::probe::executorch {

struct KnownMethod {
  bool is_described = false;
  bool has_run = false;
  Method as_seen{};
  std::uint32_t recording = 0;
  Id context = 0;  // 0 for a method without instructions, which only returns a setting
  Values values;   // empty if the release's layout is unknown
  // The values that a language model takes: tokens as [rows, length], and the position of the first
  // one or of each.
  std::optional<std::int32_t> tokens;
  std::optional<std::int32_t> position;
  bool takes_one_token = false;  // so a prompt has to come token by token, as an answer does
  std::int64_t cache_bytes = 0;
  std::int64_t other_bytes = 0;
  Instructions instructions{};
};

// Describes a method when it first runs. Null if there are too many.
KnownMethod* know(const Method& method);

}  // namespace lmprof::probe::executorch
