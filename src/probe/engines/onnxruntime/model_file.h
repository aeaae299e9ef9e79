// Reads, from an ONNX file, the attributes that a node's cost depends on and the profile lacks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace lmprof::probe::onnxruntime {

struct ModelNode {
  enum class Op : std::uint8_t { kNone, kMatMulNBits, kGroupQueryAttention, kMultiHeadAttention };

  std::uint64_t name;  // a hash
  Op op;
  bool is_causal;
  std::uint32_t depth;
  std::uint32_t columns;
  std::uint32_t bits;
  std::uint32_t block_size;
  std::uint32_t accuracy_level;
  std::uint32_t window;

  std::uint32_t blocks() const { return (depth - 1) / block_size + 1; }
  bool operator==(const ModelNode&) const = default;
};

class ModelFile {
 public:
  static constexpr std::int32_t kMaxLayers = 256;

  ModelFile() = default;
  ~ModelFile();
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;

  // Call it once. It skips the weights. A file that can't be read, or is of another format, has no
  // nodes.
  void read(const char* path);

  // Null unless the file says what the node is, and says so without ambiguity.
  const ModelNode* find(std::string_view op, std::string_view name) const;
  std::span<const ModelNode> nodes() const { return {nodes_, count_}; }

  // The length of the sliding window, or 0. Attention with a window of another length, or in no
  // numbered layer, is left out of the nodes.
  std::uint32_t window() const { return window_; }
  bool has_window(std::int32_t layer) const { return has_window_[static_cast<std::size_t>(layer)]; }

 private:
  class Reader;
  void read_graph(Reader& file, std::uint64_t end, int nesting);
  void read_node(Reader& file, std::uint64_t end, int nesting);
  void add(ModelNode node, std::string_view name);

  ModelNode* nodes_ = nullptr;  // sorted by name
  std::size_t count_ = 0;
  std::size_t capacity_ = 0;
  std::uint32_t window_ = 0;
  std::array<bool, kMaxLayers> has_window_{};
};

}  // namespace lmprof::probe::onnxruntime
