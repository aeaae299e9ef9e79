// Turns a GGUF header into the shape of the model that llama.cpp would build from it.
#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "engines/ggml/gguf.h"
#include "engines/ggml/ops.h"
#include "engines/llama/parts.h"

namespace lmprof::engines::llama {
namespace {

using ggml::GgufHeader;

// The others are named like the first: "model-00001-of-00003.gguf".
void add_other_files(const std::string& path, GgufHeader& header) {
  const auto count = header.numbers.find("split.count");
  if (count == header.numbers.end() || count->second.front() <= 1) return;
  const std::size_t place = path.rfind("-00001-of-");
  if (place == std::string::npos)
    throw std::runtime_error(path +
                             " is one of several files. Give the first, under its own name.");
  for (int number = 2; number <= std::min(count->second.front(), 9999.0); ++number) {
    const std::string digits = std::to_string(number);
    std::string other = path;
    other.replace(place + 6 - digits.size(), digits.size(), digits);
    std::ranges::move(ggml::read_gguf_header(other).tensors, std::back_inserter(header.tensors));
  }
}

// A key may have one value, or one for each layer.
double value_of(const GgufHeader& header, const std::string& key, double otherwise = 0,
                std::size_t layer = 0) {
  const auto found = header.numbers.find(header.architecture + "." + key);
  return found != header.numbers.end() ? found->second[std::min(layer, found->second.size() - 1)]
                                       : otherwise;
}

void add_attention(const GgufHeader& header, ModelShape& shape) {
  for (std::size_t layer = 0; static_cast<double>(layer) < shape.layers; ++layer) {
    const double heads = value_of(header, "attention.head_count", 0, layer);
    if (heads <= 0) continue;
    const double widths = value_of(header, "attention.key_length", shape.width / heads) +
                          value_of(header, "attention.value_length", shape.width / heads);
    shape.heads = std::max(shape.heads, heads);
    shape.head_numbers += heads * widths;
    shape.cache_numbers += value_of(header, "attention.head_count_kv", heads, layer) * widths;
  }
  if (value_of(header, "attention.sliding_window") > 0) shape.unmodelled = "a sliding window";
  if (value_of(header, "attention.kv_lora_rank") > 0) shape.unmodelled = "latent attention";
}

void add_tensor(const GgufHeader& header, const GgufHeader::Tensor& tensor, ModelShape& shape) {
  const std::vector<double>& dims = tensor.dims;
  const Part part = part_of_weight(tensor.name, false);
  if (part == Part::kStateSpace || tensor.name.find("per_layer") != std::string::npos)
    shape.unmodelled = "layers that are no transformer's";
  if (dims.size() < 2 || dims[0] * dims[1] == 0 || !tensor.name.ends_with(".weight")) {
    double bytes = ggml::bytes_of_type(tensor.type);
    for (const double length : dims) bytes *= length;
    shape.other_bytes += bytes;
    return;
  }
  const double copies = dims.size() > 2 ? std::max(dims[2], 1.0) : 1;
  const auto layer = tensor.name.starts_with("blk.")
                         ? static_cast<std::int32_t>(std::strtol(&tensor.name[4], nullptr, 10))
                         : -1;
  shape.matrices.push_back({part, layer, tensor.type, dims[0], dims[1], copies,
                            part == Part::kExperts
                                ? std::min(copies, value_of(header, "expert_used_count", copies))
                                : copies});
}

ModelShape read_model(const std::string& path) {
  constexpr double kMaxLayers = 4096;
  GgufHeader header = ggml::read_gguf_header(path);
  add_other_files(path, header);
  ModelShape shape{.layers = value_of(header, "block_count"),
                   .width = value_of(header, "embedding_length")};
  for (const GgufHeader::Tensor& tensor : header.tensors) add_tensor(header, tensor, shape);
  const auto embedding =
      std::ranges::find(shape.matrices, Part::kEmbedding, &ModelShape::Matrix::part);
  if (embedding == shape.matrices.end() || !(shape.layers >= 1 && shape.layers <= kMaxLayers) ||
      !(shape.width >= 1))
    throw std::runtime_error(
        path + " holds no language model. Give the model, and not an adapter or a projector.");
  shape.vocabulary = embedding->outputs;
  if (std::ranges::count(shape.matrices, Part::kHead, &ModelShape::Matrix::part) == 0)
    shape.matrices.push_back(
        {Part::kHead, -1, embedding->type, embedding->inputs, embedding->outputs, 1, 1, true});
  add_attention(header, shape);
  return shape;
}

std::string measuring_command(const std::string& weights, const std::string& cache,
                              const std::string& threads, int prompt_tokens) {
  const std::string quantise =
      "llama-quantize --allow-requantize --pure SMALL.gguf rate.gguf " + weights + " && ";
  return (weights.empty() ? "" : quantise) + "lmprof record -o rate.lmtrace -- llama-bench -m " +
         (weights.empty() ? "SMALL.gguf" : "rate.gguf") + " -t " + threads + " -p 0 -n 0 -pg " +
         std::to_string(prompt_tokens) + ",32" +
         (cache.empty() ? "" : " -fa 1 -ctk " + cache + " -ctv " + cache);
}

}  // namespace

ModelFiles model_files() { return {read_model, ggml::bytes_of_type, "_Mapped", measuring_command}; }

}  // namespace lmprof::engines::llama
