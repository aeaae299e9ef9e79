// Tells the analysis whether each batch of an engine's benchmark is warm-up, prompt or generation.
// The batches alone don't show it, since a benchmark may neither sample nor announce its warm-up.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "trace/events.h"

namespace lmprof::engines {

enum class TokenKind { kPrompt, kGeneration, kUnknown, kWarmUp, kContextFill };

class BenchmarkPlan {
 public:
  // How many tests have run in earlier contexts, by process and length.
  using Turns = std::map<std::pair<std::int32_t, std::int64_t>, std::size_t>;

  virtual ~BenchmarkPlan() = default;

  // Takes each property of the context that comes after engine.name in the trace.
  virtual void add(const std::string& key, const std::string& text, std::int64_t number) = 0;
  virtual void on_memory_cleared() = 0;
  // Returns whether the batch begins a further test in this context.
  virtual bool begin_batch(std::int32_t process, Turns& turns) = 0;
  // No value if the batch fits no test, as in any program that is not a benchmark.
  virtual std::optional<TokenKind> kind_of(const trace::PhaseBegin& batch,
                                           const trace::SequenceTokens& part) const = 0;
};

}  // namespace lmprof::engines
