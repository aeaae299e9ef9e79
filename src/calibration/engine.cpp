// The calibration engine: a chain of arithmetic kernels behind llama.cpp's and ggml's functions.
#include "calibration/engine.h"

#include <array>
#include <cstdio>
#include <utility>

#include "abi/calibration.h"
#include "abi/clock.h"
#include "probe/engines/ggml/tensor.h"

namespace lmprof::calibration {
namespace {

using abi::calibration::kKernelsALayer;
using abi::calibration::kKernelsAToken;
using probe::ggml::ComputeParams;
using probe::ggml::GraphStart;
using probe::ggml::Tensor;

// On a laptop, kernels take from 3 to 30 microseconds and a token takes a millisecond.
constexpr std::int64_t kShortestKernelSteps = 2000;
constexpr std::int64_t kSamplingSteps = 200'000;

// Each step needs the one before, so nothing can shorten the chain.
std::uint64_t churn(std::uint64_t value, std::int64_t steps) {
  for (std::int64_t step = 0; step < steps; ++step)
    value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
  return value;
}

std::uint64_t& value_of(const Tensor& tensor) { return *static_cast<std::uint64_t*>(tensor.data); }

struct Counter {
  std::uint64_t ns = 0;
  int tokens = 0;

  void add(std::uint64_t since_ns, int more_tokens) {
    ns += abi::monotonic_ns() - since_ns;
    tokens += more_tokens;
  }
};

}  // namespace

struct Engine {
  // The first value and tensor are the graph's input.
  std::array<std::uint64_t, 1 + kKernelsAToken> values{};
  std::array<Tensor, 1 + kKernelsAToken> tensors{};
  std::array<const Tensor*, kKernelsAToken> nodes{};
  GraphStart graph{};
  Counter prefill;
  Counter decode;
  Counter sampling;
};

extern "C" {

std::size_t ggml_tensor_overhead() { return probe::ggml::kObjectHeaderBytes + sizeof(Tensor); }
std::size_t ggml_nbytes(const Tensor*) { return sizeof(std::uint64_t); }
const char* ggml_get_name(const Tensor* tensor) { return tensor->name_buffer.data(); }
const char* ggml_backend_name(Engine*) { return "CPU"; }
// Weak, so that a test can replace it.
[[gnu::weak]] const char* ggml_op_desc(const Tensor*) { return "SCALE"; }
const char* ggml_type_name(int) { return "i64"; }
const Tensor* const* ggml_graph_nodes(const GraphStart* graph) { return graph->nodes; }
int ggml_graph_n_nodes(const GraphStart* graph) { return graph->node_count; }

// These are weak, so that the compiler calls them through the GOT, where the probe hooks them.
[[gnu::weak]] bool ggml_cpu_extra_compute_forward(const ComputeParams*, const Tensor* node) {
  value_of(*node) = churn(value_of(*node->sources[0]), node->dims[0]);
  return true;
}

[[gnu::weak]] int ggml_backend_graph_compute_async(Engine*, GraphStart* graph) {
  const ComputeParams params{.thread = 0, .threads = 1};
  for (int place = 0; place < graph->node_count; ++place)
    ggml_cpu_extra_compute_forward(&params, graph->nodes[place]);
  return 0;
}

[[gnu::weak]] int ggml_backend_sched_graph_compute_async(Engine* engine, GraphStart* graph) {
  return ggml_backend_graph_compute_async(engine, graph);
}

Engine* calibration_start() {
  static constinit Engine engine;
  engine.tensors[0] = {.dims = {1, 1, 1, 1}, .op = 1, .data = engine.values.data()};
  for (int place = 0; place < kKernelsAToken; ++place) {
    const int length = place % kKernelsALayer + 1;
    Tensor& node = engine.tensors[place + 1];
    node = {.dims = {length * kShortestKernelSteps, 1, 1, 1},
            .op = 1,
            .sources = {&engine.tensors[place]},
            .data = &engine.values[place + 1]};
    std::snprintf(node.name_buffer.data(), node.name_buffer.size(), "chain_%dx-%d", length,
                  place / kKernelsALayer);
    engine.nodes[place] = &node;
  }
  engine.graph = {.node_count = kKernelsAToken, .nodes = engine.nodes.data()};
  return &engine;
}

Batch llama_batch_get_one(const Token* tokens, std::int32_t count) { return {count, tokens}; }

std::int32_t llama_decode(Engine* engine, Batch batch) {
  const std::uint64_t begin = abi::monotonic_ns();
  for (std::int32_t place = 0; place < batch.size; ++place) {
    engine->values.front() += static_cast<std::uint64_t>(batch.tokens[place]);
    ggml_backend_sched_graph_compute_async(engine, &engine->graph);
  }
  (batch.size > 1 ? engine->prefill : engine->decode).add(begin, batch.size);
  return 0;
}

Token llama_sampler_sample(void*, Engine* engine, std::int32_t) {
  const std::uint64_t begin = abi::monotonic_ns();
  // Stored, so that the work can't move past the clock.
  engine->values.front() = churn(engine->values.back(), kSamplingSteps);
  engine->sampling.add(begin, 1);
  return static_cast<Token>(engine->values.front() % 32000);
}

void calibration_print_counters(const Engine* engine) {
  for (const auto& [name, counter] : {std::pair{"sampling", engine->sampling},
                                      {"prompt eval", engine->prefill},
                                      {"eval", engine->decode}}) {
    std::printf("calibration: %s time = %.4f ms / %d tokens\n", name,
                static_cast<double>(counter.ns) / 1e6, counter.tokens);
  }
}

}  // extern "C"
}  // namespace lmprof::calibration
