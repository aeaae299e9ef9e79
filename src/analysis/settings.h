// A segment's settings, as its engine's description and its user see them.
#pragma once

#include "analysis/summary.h"
#include "engines/engine.h"
#include "facts/facts.h"

namespace lmprof::analysis {

// It refers to the `facts`.
inline engines::Setup setup_of(const engines::Words& command, const Properties& facts) {
  return {command, [&facts](const std::string& key) {
            const std::optional<std::int64_t> number = number_of(facts, key);
            return number ? std::to_string(*number) : text_of(facts, key);
          }};
}

// An engine cuts a batch down to the context, which in a sweep is each test's length. Such a size
// is then no setting of the user's.
inline bool is_cut_to_context(const Properties& settings, const std::string& key) {
  const std::optional<std::int64_t> size = number_of(settings, key);
  return key.ends_with("batch_size") && size &&
         size == number_of(settings, facts::kRequestedContextSize);
}

}  // namespace lmprof::analysis
