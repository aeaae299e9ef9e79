// Sorts the ITT and NVTX ranges that PyTorch emits: drops those that repeat what the probe's
// callback has seen, and records the rest as ops or ranges.
#include "probe/engines/torch/echoes.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "probe/engines/torch/ops.h"
#include "probe/runtime/origin.h"

namespace lmprof::probe::torch {
namespace {

thread_local constinit NameId expected = 0;

// For NVTX, PyTorch adds what tells one call from the next: "aten::add, seq = 1, op_id = 7".
std::string_view without_details(std::string_view name) {
  return {name.data(), std::min({name.size(), name.find(", seq = "), name.find(", op_id = ")})};
}

}  // namespace

void expect_echo(NameId name) { expected = name; }

bool begin_if_echo(markers::Marker& marker, const char* name) {
  if (name == nullptr) return false;
  const std::string_view whole = name;
  const std::string_view text = without_details(whole);
  if (expected != 0 && text_of(std::exchange(expected, 0)) == text) {
    markers::leave_out(marker);
  } else if (text.starts_with("aten::")) {
    const NameId op = markers::label_for(text).name;
    markers::begin_op(marker, {.name = op, .op = op, .backend = backend.id()},
                      current_origin().phase);
  } else if (text.size() < whole.size()) {
    markers::begin_range(marker, markers::label_for(text));
  } else {
    return false;
  }
  return true;
}

}  // namespace lmprof::probe::torch
