// One copy of MNN in the process: its release, its C++ library, and the functions that the probe
// calls.
#pragma once

#include <string_view>

#include "probe/engines/mnn/layout.h"

namespace lmprof::probe::mnn {

enum class Strings : std::uint8_t { kUnknown, kOldGnu, kNewGnu, kLibcxx };

// The room for a std::string that a function returns.
struct ReturnedString {
  // The destructor makes the compiler pass its address as it does for a std::string.
  ~ReturnedString() {}  // NOLINT(modernize-use-equals-default)
  std::array<const char*, 4> words;
};

struct Library {
  // `llm_function` is any of the Llm class's.
  static Library of(const void* llm_function);

  std::size_t map_bytes() const { return strings == Strings::kLibcxx ? 24 : 48; }
  std::string_view text_in(const ReturnedString& string) const;

  const char* version;
  bool is_known;  // its release has the layouts in layout.h, and all of the functions below
  Strings strings;
  void (*free_string)(ReturnedString*);  // null if the C++ library is linked in and hidden
  ReturnedString (*dump_config)(const Llm*);
  std::size_t (*cached_tokens)(const Llm*);
  const VariableInfo* (*info_of)(const Variable*);
  bool (*ask_runtime)(RuntimeManager*, InfoCode, void*);
  bool (*ask_session)(const Session*, InfoCode, void*);
  const Pipeline* (*pipeline_of)(const Session*, int);
};

}  // namespace lmprof::probe::mnn
