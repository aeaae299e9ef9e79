// Reads a batch's tokens, positions and outputs from the inputs of the GET_ROWS, ROPE and MUL_MAT
// nodes in ollama's graph.
#include "probe/engines/ollama/batch.h"

#include <algorithm>

namespace lmprof::probe::ollama {
namespace {

using ggml::Library;
using ggml::Nodes;
using ggml::Tensor;

bool is_op(const Library& library, const Tensor& node, std::string_view op) {
  return library.op_name(node) == op;
}

// The values of an input tensor of 32-bit integers. Empty for any other tensor, since a computed
// one has no values before the graph runs.
std::span<const std::int32_t> input_integers(const Library& library, const Tensor* tensor) {
  if (tensor == nullptr || tensor->data == nullptr || !is_op(library, *tensor, "NONE") ||
      std::string_view(library.type_name(*tensor)) != "i32") {
    return {};
  }
  return {static_cast<const std::int32_t*>(tensor->data),
          static_cast<std::size_t>(tensor->dims[0])};
}

bool is_embedding(const Tensor& weight) { return weight.name() == "token_embd.weight"; }

template <class Iterator>
const Tensor* find_op(const Library& library, const Iterator& begin, const Iterator& end,
                      std::string_view op, auto matches) {
  const auto found = std::find_if(
      begin, end, [&](const Tensor* node) { return is_op(library, *node, op) && matches(*node); });
  return found != end ? *found : nullptr;
}

}  // namespace

bool Batch::is_output(std::size_t token) const {
  if (outputs == tokens) return true;
  if (output_rows.empty()) return outputs > 0 && token + 1 == tokens;
  return std::ranges::find(output_rows, static_cast<std::int32_t>(token)) != output_rows.end();
}

std::span<const abi::SequenceTokens> Batch::cut_into(std::span<abi::SequenceTokens> parts) const {
  std::size_t count = 0;
  for (std::size_t first = 0; first < tokens; ++count) {
    std::size_t last = count + 1 < parts.size() ? first : tokens - 1;
    while (last + 1 < tokens && !is_output(last) &&
           (positions.empty() || positions[last + 1] == positions[last] + 1)) {
      ++last;
    }
    parts[count] = {.sequence = abi::kNotKnown,
                    .depth = positions.empty() ? abi::kNotKnown : positions[first],
                    .tokens = static_cast<std::uint32_t>(last + 1 - first),
                    .outputs = is_output(last) ? 1 : 0};
    first = last + 1;
  }
  return parts.first(count);
}

std::optional<Batch> read_batch(const Library& library, Nodes nodes) {
  const Tensor* lookup = find_op(library, nodes.begin(), nodes.end(), "GET_ROWS",
                                 [](const Tensor& node) { return is_embedding(*node.sources[0]); });
  if (lookup == nullptr || lookup->dims[1] <= 0) return std::nullopt;
  const Tensor* logits =
      find_op(library, nodes.rbegin(), nodes.rend(), "MUL_MAT", [](const Tensor& node) {
        return node.sources[0]->name() == "output.weight" || is_embedding(*node.sources[0]);
      });
  if (logits == nullptr) return std::nullopt;

  Batch batch{.tokens = static_cast<std::size_t>(lookup->dims[1]),
              .ids = input_integers(library, lookup->sources[1]),
              .outputs = static_cast<std::size_t>(logits->dims[1])};
  // A model with several position axes (M-RoPE) stores the time axis first.
  if (const Tensor* rope =
          find_op(library, nodes.begin(), nodes.end(), "ROPE", [&](const Tensor& node) {
            return input_integers(library, node.sources[1]).size() >= batch.tokens;
          })) {
    batch.positions = input_integers(library, rope->sources[1]).first(batch.tokens);
  }
  if (batch.outputs == 0 || batch.outputs == batch.tokens) return batch;
  if (const Tensor* pick =
          find_op(library, nodes.rbegin(), nodes.rend(), "GET_ROWS", [&](const Tensor& node) {
            return node.sources[0]->dims[1] == lookup->dims[1] &&
                   input_integers(library, node.sources[1]).size() == batch.outputs;
          })) {
    batch.output_rows = input_integers(library, pick->sources[1]);
  }
  return batch;
}

std::int32_t read_shift(const Library& library, Nodes nodes) {
  const Tensor* rope =
      find_op(library, nodes.begin(), nodes.end(), "ROPE", [](const Tensor&) { return true; });
  if (rope == nullptr) return 0;
  const std::span<const std::int32_t> moves = input_integers(library, rope->sources[1]);
  const auto back = std::ranges::find_if(moves, [](std::int32_t move) { return move < 0; });
  return back != moves.end() ? *back : 0;
}

}  // namespace lmprof::probe::ollama
