// What a graph's shapes and inputs say about the batch that it evaluates.
#pragma once

#include <optional>
#include <span>

#include "abi/records.h"
#include "probe/engines/ggml/library.h"

namespace lmprof::probe::ollama {

struct Batch {
  std::size_t tokens;
  std::span<const std::int32_t> positions;  // one for each token; none in a model without RoPE
  std::size_t outputs;
  std::span<const std::int32_t> output_rows;  // none if the graph doesn't pick rows

  // Whether logits are computed for it, as they are for the last token that a sequence has.
  bool is_output(std::size_t token) const;
  // A graph names no sequences. One ends at an output, or where the positions stop counting up.
  std::span<const abi::SequenceTokens> cut_into(std::span<abi::SequenceTokens> parts) const;
};

// Nothing unless the graph leads all the way from token ids to logits. Where a GPU has some of the
// layers, the CPU gets only pieces, whose times are not those of a token.
std::optional<Batch> read_batch(const ggml::Library& library, ggml::Nodes nodes);

// By how much the graph moves the positions in the KV cache, which is negative; or 0 if it doesn't.
std::int32_t read_shift(const ggml::Library& library, ggml::Nodes nodes);

}  // namespace lmprof::probe::ollama
