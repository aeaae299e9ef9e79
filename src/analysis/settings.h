// Helpers for a segment's settings: passing them to an engine's advice, and telling which of them
// the user chose.
#pragma once

#include "analysis/summary.h"
#include "engines/engine.h"
#include "facts/facts.h"

namespace lmprof::analysis {

// The result refers to `facts`, which must outlive it.
inline engines::Setup setup_of(const engines::Words& command, const Properties& facts) {
  return {command, [&facts](const std::string& key) {
            const std::optional<std::int64_t> number = number_of(facts, key);
            return number ? std::to_string(*number) : text_of(facts, key);
          }};
}

// Whether `key` is a batch size that the engine capped at the context size, which in a sweep is
// each test's length. The user did not choose such a size.
inline bool is_cut_to_context(const Properties& settings, const std::string& key) {
  const std::optional<std::int64_t> size = number_of(settings, key);
  return key.ends_with("batch_size") && size &&
         size == number_of(settings, facts::kRequestedContextSize);
}

}  // namespace lmprof::analysis
