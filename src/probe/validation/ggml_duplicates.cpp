// The experiment that duplicates a ggml kernel. In every other token, it runs each of one
// kernel's nodes many times in a row. The time that this adds to the token, divided by the copies,
// is the kernel's.
#include <algorithm>
#include <deque>
#include <map>

#include "probe/runtime/bridge.h"
#include "probe/validation/ggml_graphs.h"

namespace lmprof::probe::validation {
namespace {

using ggml::Tensor;

constexpr std::size_t kPlain = ~std::size_t{0};

// Ops that read their inputs, write their output and do nothing else.
bool is_pure(std::string_view op) {
  constexpr auto kPure = std::to_array<std::string_view>(
      {"ADD",      "ADD_ID",         "ARGSORT", "CONCAT", "CONT",     "CPY",
       "DIV",      "FLASH_ATTN_EXT", "GEGLU",   "GELU",   "GET_ROWS", "MUL",
       "MUL_MAT",  "MUL_MAT_ID",     "NORM",    "RELU",   "RMS_NORM", "ROPE",
       "SCALE",    "SET_ROWS",       "SIGMOID", "SILU",   "SOFT_MAX", "SUB",
       "SUM_ROWS", "SWIGLU",         "TANH"});
  return std::find(kPure.begin(), kPure.end(), op) != kPure.end();
}

// A graph's nodes with those of one kernel repeated.
class Expansion {
 public:
  // Builds the list. Returns null, or else the reason why repeating the kernel could change the
  // result.
  const char* build(ggml::Library& library, ggml::Nodes nodes, const WantedKernel& kernel) {
    library_ = &library;
    nodes_.clear();
    stand_ins_.clear();
    siblings_.clear();
    std::copy_if(
        nodes.begin(), nodes.end(), std::back_inserter(siblings_),
        [&](const Tensor* node) { return is_node_of(library, *node, kernel.op, kernel.name); });
    for (std::size_t place = 0; place < nodes.size(); ++place) {
      const Tensor& node = *nodes[place];
      const Tensor* before = place > 0 ? nodes[place - 1] : nullptr;
      const char* refusal = nullptr;
      if (is_node_of(library, node, kernel.op, kernel.name)) {
        refusal = add_copies(node, before, kernel.amount);
      } else if (before != nullptr && is_pair_of(library, *before, node, kernel)) {
        refusal = add_fused_copies(*before, node, kernel.amount);
      }
      if (refusal != nullptr) return refusal;
      nodes_.push_back(&node);
    }
    return nullptr;
  }

  ggml::Nodes nodes() const { return nodes_; }

 private:
  struct alignas(64) CacheLine {
    std::array<char, 64> bytes;
  };

  bool overwrites_input(const Tensor& writer, const Tensor& reader, const Tensor* except) const {
    const auto* output = static_cast<const char*>(writer.data);
    return std::any_of(reader.sources.begin(), reader.sources.end(), [&](const Tensor* source) {
      if (source == nullptr || source == except) return false;
      const auto* input = static_cast<const char*>(source->data);
      return input < output + library_->bytes(writer) && output < input + library_->bytes(*source);
    });
  }

  // Whether a copy may read `other` in place of `source`. It must have the same type and shape, and
  // be weights or a cache, which hold valid numbers all through the graph.
  bool can_replace(const Tensor& source, const Tensor& other) const {
    const Tensor& stored = other.viewed != nullptr ? *other.viewed : other;
    const std::string_view type = library_->type_name(other);
    return library_->op_name(stored) == std::string_view("NONE") && other.type == source.type &&
           other.dims == source.dims && other.strides == source.strides &&
           other.buffer == source.buffer && type != "i32" && type != "i64";
  }

  // Adds the copies before the node, with their output in scratch memory. They take their weights
  // from each layer in turn, so that they miss the caches as the real node does.
  const char* add_copies(const Tensor& node, const Tensor* before, std::size_t copies) {
    const std::string_view op = library_->op_name(node);
    if (!is_pure(op)) return "its op may do more than write its output";
    if (op == "MUL" && before != nullptr &&
        library_->op_name(*before) == std::string_view("RMS_NORM"))
      return "the engine might fuse a copy with the norm before it";
    const std::size_t lines = library_->bytes(node) / sizeof(CacheLine) + 1;
    if (scratch_.empty() || scratch_.back().size() < lines) scratch_.emplace_back(lines);
    const std::size_t first = stand_ins_.size();
    const std::size_t variants = std::min(copies, siblings_.size());
    for (std::size_t variant = 0; variant < variants; ++variant) {
      Tensor& stand_in = stand_ins_.emplace_back(node);
      stand_in.data = scratch_.back().data();
      const Tensor& sibling = *siblings_[(first + variant) % siblings_.size()];
      for (std::size_t input = 0; input < node.sources.size(); ++input) {
        const Tensor* other = sibling.sources[input];
        if (other != nullptr && node.sources[input] != nullptr &&
            can_replace(*node.sources[input], *other))
          stand_in.sources[input] = other;
      }
    }
    for (std::size_t copy = 0; variants > 0 && copy < copies; ++copy)
      nodes_.push_back(&stand_ins_[first + copy % variants]);
    return nullptr;
  }

  // Repeats a fused pair as it is. The engine fuses only nodes of its own graph, so copies with
  // another output can't be used.
  const char* add_fused_copies(const Tensor& first, const Tensor& second, std::size_t copies) {
    if (!is_pure(library_->op_name(first)) || !is_pure(library_->op_name(second)))
      return "its ops may do more than write their outputs";
    for (const Tensor* writer : {&first, &second}) {
      if (overwrites_input(*writer, first, nullptr) || overwrites_input(*writer, second, &first))
        return "it overwrites its input";
    }
    for (std::size_t copy = 0; copy < copies; ++copy)
      nodes_.insert(nodes_.end(), {&second, &first});
    return nullptr;
  }

  ggml::Library* library_ = nullptr;
  std::vector<const Tensor*> nodes_;
  std::vector<const Tensor*> siblings_;  // the kernel's node in each layer
  std::deque<Tensor> stand_ins_;
  std::deque<std::vector<CacheLine>> scratch_;
};

struct Token {
  std::size_t kernel = kPlain;
  std::uint64_t phase = 0;
  std::uint64_t ns = 0;
};

struct State {
  ggml::Library library;
  // One for each kernel and graph, since the probe recognises a graph by the address of its list of
  // nodes.
  std::map<std::pair<std::size_t, const void*>, Expansion> expansions;
  std::vector<Token> tokens;  // since the last token that ran without copies
  Token current;
  std::uint64_t expanding_ns = 0;  // in the current token
  std::size_t next_kernel = abi::monotonic_ns() / 1000;
  const llama::EngineContext* context = nullptr;
};

thread_local State* decoding = nullptr;

std::size_t choose_kernel(State& state) {
  for (std::size_t tries = 0; tries < wanted_kernels().size(); ++tries) {
    const std::size_t kernel = state.next_kernel++ % wanted_kernels().size();
    if (!wanted_kernels()[kernel].is_refused) return kernel;
  }
  return kPlain;
}

void on_decode(Call& call, llama::EngineContext* context, bool is_single) {
  static State& state = *new State;
  std::vector<Token>& tokens = state.tokens;
  if (!is_single || std::exchange(state.context, context) != context) return tokens.clear();
  state.current = {.kernel = tokens.size() == 1 ? choose_kernel(state) : kPlain};
  state.expanding_ns = 0;
  decoding = &state;
  const TimedDecode timed = time_decode(call, context);
  decoding = nullptr;
  state.current.ns = timed.ns - state.expanding_ns;
  tokens.push_back(state.current);
  if (tokens.size() == 3) {
    write_result(abi::experiments::kCpuDuplicates,
                 {tokens[1].kernel, tokens[0].phase, tokens[0].ns, tokens[1].phase, tokens[1].ns,
                  tokens[2].phase, tokens[2].ns});
  }
  if (state.current.kernel == kPlain) tokens = {state.current};
}

// Empty if the graph is to run as it is.
ggml::Nodes expand(State& state, const Call& split, ggml::Backend* backend, ggml::Graph* graph) {
  const std::size_t kernel = state.current.kernel;
  ggml::Library& library = state.library;
  if (!select_cpu_split(library, split, backend)) return {};
  const auto* start = reinterpret_cast<const ggml::GraphStart*>(graph);
  if (!library.layout_is_known() || !library.knows_bytes() ||
      start->nodes != library.nodes(graph).data() ||
      static_cast<std::size_t>(start->node_count) != library.nodes(graph).size()) {
    refuse(kernel, kUnknownGraphs);
    return {};
  }
  Expansion& expansion = state.expansions[{kernel, start->nodes}];
  const char* refusal = expansion.build(library, library.nodes(graph), wanted_kernels()[kernel]);
  if (refusal == nullptr) return expansion.nodes();
  refuse(kernel, refusal);
  return {};
}

void on_split(Call& call, ggml::Backend* backend, ggml::Graph* graph) {
  if (decoding == nullptr) return;
  State& state = *decoding;
  state.current.phase = latest_phase();
  if (state.current.kernel == kPlain) return;

  const std::uint64_t begin_ns = abi::monotonic_ns();
  const ggml::Nodes nodes = expand(state, call, backend, graph);
  state.expanding_ns += abi::monotonic_ns() - begin_ns;
  if (nodes.empty()) return;

  struct Restore {
    ggml::GraphStart* graph;
    ggml::GraphStart before = *graph;
    ~Restore() { *graph = before; }
  };
  const Restore restore{reinterpret_cast<ggml::GraphStart*>(graph)};
  restore.graph->nodes = nodes.data();
  restore.graph->node_count = static_cast<std::int32_t>(nodes.size());
  call.run();
}

using Evaluations = EvaluationHooks<on_decode>;
constexpr std::array kGgmlDuplicateTable = {
    Evaluations::kDecode, Evaluations::kAddToken, Evaluations::kProcess,
    outer_hook<on_split>("ggml_backend_graph_compute_async")};

}  // namespace

constinit const HookTable kGgmlDuplicateHooks = kGgmlDuplicateTable;

}  // namespace lmprof::probe::validation
