// Works out a batch's tokens, positions and outputs from the graph that evaluates it. In ollama the
// graph is all that the probe sees.
#pragma once

#include <optional>
#include <span>

#include "abi/records.h"
#include "probe/engines/ggml/library.h"

namespace lmprof::probe::ollama {

struct Batch {
  std::size_t tokens;
  std::span<const std::int32_t> ids;        // one for each token; empty if they can't be read
  std::span<const std::int32_t> positions;  // one for each token; empty without RoPE
  std::size_t outputs;
  std::span<const std::int32_t> output_rows;  // empty if the graph doesn't pick rows

  // Whether logits are computed for that token. They are for the last token of each sequence.
  bool is_output(std::size_t token) const;
  // Cuts the batch into sequences, which the graph doesn't name. A sequence ends at an output, or
  // where the positions stop counting up.
  std::span<const abi::SequenceTokens> cut_into(std::span<abi::SequenceTokens> parts) const;
};

// Gives nullopt unless the graph leads all the way from token ids to logits. Where a GPU has some
// of the layers, the CPU gets only pieces of the graph, whose times are not those of a token.
std::optional<Batch> read_batch(const ggml::Library& library, ggml::Nodes nodes);

// The negative amount by which the graph shifts the positions in the KV cache, or 0 if it is not a
// context shift.
std::int32_t read_shift(const ggml::Library& library, ggml::Nodes nodes);

}  // namespace lmprof::probe::ollama
