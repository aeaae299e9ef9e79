// What the probe remembers of each Llm. MNN lets only one thread at a time use an Llm.
#pragma once

#include <optional>

#include "probe/engines/mnn/library.h"
#include "probe/runtime/prompt_history.h"

namespace lmprof::probe::mnn {

struct StandIn;

struct Model {
  enum class Commands : std::uint8_t { kUnchecked, kReadable, kUnreadable };

  bool has_readable_ops() const { return is_readable && commands != Commands::kUnreadable; }

  Id context;
  Library library;
  bool is_readable;  // the Llm has the layout in layout.h
  Commands commands;
  bool has_unseen_past;
  NameId architecture;  // until the type of its weights has been recorded with it

  // The settings that an op's cost depends on.
  bool keeps_quantised_weights;  // else they are widened to floats at load
  bool has_plain_cache;          // it holds floats, and each token attends to all of it

  // MNN's count of generated tokens as the last batch began, and as Llm::generate did. The second
  // has a value only until that call samples or returns.
  std::int32_t generated_at_batch;
  std::optional<std::int32_t> generated_before_prompt;

  std::int32_t end_of_batch;            // the position behind the last one
  std::optional<std::int32_t> sampled;  // since the last batch
  bool has_ended_text;                  // with that token
  bool prompt_has_media;
  PromptFollower prompt;
  StandIn* stand_ins;  // see commands.cpp
};

// Gives the Llm a new context, and records its facts. `runtime` is null if its load was not seen.
// The result is null if there are too many.
Model* describe_model(const Llm* llm, const void* llm_function, RuntimeManager* runtime);
// Null unless it was described in this recording.
Model* find_model(const Llm* llm);
void forget_model(const Llm* llm);

}  // namespace lmprof::probe::mnn
