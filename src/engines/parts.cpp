// Finds an op's part by the words in its names. Engines share these words, since they all take
// their models from the same PyTorch modules.
#include "engines/parts.h"

#include <algorithm>
#include <cctype>

#include "engines/ops.h"

namespace lmprof::engines {
namespace {

// Some names in lower case, each piece of their paths between dots: ".model.layers.mlp.gate."
class Names {
 public:
  Names(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      // What ggml adds in parentheses names a view's source.
      for (const char letter : name.substr(0, name.find(" (")))
        text_ += letter == '/'
                     ? '.'
                     : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
      text_ += '.';
    }
  }

  bool have(std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(
        words, [&](std::string_view word) { return text_.find(word) != std::string::npos; });
  }

 private:
  std::string text_ = ".";
};

// The first rule that fits decides, so the inner modules come before those that hold them.
Part part_in(const Names& names, bool multiplies) {
  using enum Part;
  if (names.have({"lora_"})) return kAdapter;
  if (names.have({"gate_inp", "router", ".mlp.gate.", "moe.gate.", "moe_logits", "moe_probs",
                  "moe_argsort", "moe_topk", "moe_weights", "moe_group"}))
    return kRouter;
  if (names.have({"norm", ".ln_", "_ln."})) return kNorm;
  if (names.have({"rope", "rotary", "cache_k", "cache_v", "kv_cache", "paged_kv", "ragged_kv",
                  "set_rows", ".mask", "_mask"}))
    return kAttention;
  if (names.have({"lm_head", "result_output", "embed_out", ".output.weight.", ".output.bias."}))
    return kHead;
  // A model may use its embeddings as the output head too.
  if (names.have({"token_embd", "embed_tokens", "embed_positions", "embed_in", "embeddings",
                  ".wte.", ".wpe.", ".embd.", "inp_embd", "::embedding"}))
    return multiplies ? kHead : kEmbedding;
  if (names.have({"expert", "_exps", "shexp", "moe", "mul_mat_id"})) return kExperts;
  if (names.have({"ssm_", "mamba", ".mixer.", "time_mix", "rwkv", "delta_net", "linear_attn",
                  "shortconv", ".cache_r", ".cache_s"}))
    return kStateSpace;
  if (names.have({"mlp", "ffn", "feed_forward", "densereludense", ".intermediate.", ".fc1.",
                  ".fc2.", "channel_mix"}))
    return kMlp;
  if (names.have({".attn_q", ".attn_k", ".attn_v", ".attn_out", ".attn_gate", "qcur", "kcur",
                  "vcur", "qkv"}))
    return kProjections;
  if (!names.have({"attn", "attention"})) return names.have({".output.dense."}) ? kMlp : kOther;
  return names.have({"_proj", "c_attn", "query", ".key.", ".value.", ".dense.", "_lin.", ".q.",
                     ".k.", ".v.", ".o."})
             ? kProjections
             : kAttention;
}

}  // namespace

Part part_of_weight(std::string_view name, bool is_multiplied) {
  return part_in({name}, is_multiplied);
}

bool is_multiplication(const trace::Kernel& kernel, const trace::Definitions& defined) {
  return traits_of(defined[kernel.op], defined[kernel.name]).multiplies ||
         Names{defined[kernel.op != trace::StringId{} ? kernel.op : kernel.name]}.have(
             {"matmul", "mmt4d", "gemm", "gemv"});
}

Part part_by_names(const trace::Kernel& kernel, const trace::Definitions& defined) {
  const bool multiplies = is_multiplication(kernel, defined);
  if (const Part part = part_of_weight(defined[kernel.weight], multiplies); part != Part::kOther)
    return part;
  const trace::StringId node = kernel.node != trace::StringId{} ? kernel.node : kernel.name;
  if (traits_of(defined[kernel.op], defined[node]).attends || cache_use_of(kernel, defined))
    return Part::kAttention;
  return part_in({defined[kernel.node], defined[kernel.name], defined[kernel.op]}, multiplies);
}

}  // namespace lmprof::engines
