// Walks the protobuf messages of an ONNX file, by the field numbers in onnx.proto.
#include "probe/engines/onnxruntime/model_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "abi/layer_in.h"
#include "probe/runtime/hash.h"

namespace lmprof::probe::onnxruntime {
namespace {

using Op = ModelNode::Op;

constexpr std::uint64_t kGraphOfModel = 7;
constexpr std::uint64_t kNodeOfGraph = 1;
constexpr std::uint64_t kNameOfNode = 3;
constexpr std::uint64_t kOpOfNode = 4;
constexpr std::uint64_t kAttributeOfNode = 5;
constexpr std::uint64_t kNameOfAttribute = 1;
constexpr std::uint64_t kIntegerOfAttribute = 3;
constexpr std::uint64_t kGraphOfAttribute = 6;
constexpr int kMaxNesting = 3;

Op op_named(std::string_view name) {
  return name == "MatMulNBits"           ? Op::kMatMulNBits
         : name == "GroupQueryAttention" ? Op::kGroupQueryAttention
         : name == "MultiHeadAttention"  ? Op::kMultiHeadAttention
                                         : Op::kNone;
}

std::uint64_t hash_of_name(std::string_view name) {
  std::uint64_t hash = 1;
  for (const char letter : name) hash = mix(hash, static_cast<unsigned char>(letter));
  return hash;
}

void set_attribute(ModelNode& node, std::string_view name, std::uint64_t value) {
  // This also turns the -1 that stands for no window into 0.
  const auto number = static_cast<std::uint32_t>(value >> 32 == 0 ? value : 0);
  if (name == "K") node.depth = number;
  if (name == "N") node.columns = number;
  if (name == "bits") node.bits = number;
  if (name == "block_size") node.block_size = number;
  if (name == "accuracy_level") node.accuracy_level = number;
  if (name == "local_window_size") node.window = number;
  if (name == "causal" || name == "unidirectional") node.is_causal = number == 1;
}

}  // namespace

// Reads through a small buffer. Mapping the file would add to the engine's resident memory.
class ModelFile::Reader {
 public:
  struct Field {
    std::uint64_t number;
    std::uint64_t value;  // of an integer
    std::uint64_t end;    // the content of a text or a message lies between here and there
  };

  explicit Reader(int file) : file_(file) {}
  bool has_failed() const { return has_failed_; }

  // Calls use(field) for each field up to `end`.
  template <class Use>
  void for_each_field(std::uint64_t end, Use use) {  // NOLINT(misc-no-recursion): to kMaxNesting
    while (!has_failed_ && place_ < end) {
      const std::uint64_t key = varint();
      Field field{.number = key >> 3};
      std::uint64_t length = 0;
      switch (key & 7) {
        case 0:
          field.value = varint();
          break;
        case 1:
          length = 8;
          break;
        case 2:
          length = varint();
          break;
        case 5:
          length = 4;
          break;
        default:
          has_failed_ = true;
      }
      has_failed_ = has_failed_ || field.number == 0 || place_ > end || length > end - place_;
      if (has_failed_) return;
      field.end = place_ + length;
      use(field);
      place_ = field.end;
    }
  }

  // Empty if it doesn't fit.
  std::string_view text(const Field& field, std::span<char> room) {
    if (field.end - place_ > room.size()) return {};
    const auto length = static_cast<std::size_t>(field.end - place_);
    for (char& letter : room.first(length)) letter = static_cast<char>(byte());
    return {room.data(), length};
  }

 private:
  std::uint8_t byte() {
    if (place_ - buffer_begin_ >= buffered_) {
      const ssize_t got = pread(file_, buffer_.data(), buffer_.size(), static_cast<off_t>(place_));
      has_failed_ = has_failed_ || got <= 0;
      if (has_failed_) return 0;
      buffer_begin_ = place_;
      buffered_ = static_cast<std::size_t>(got);
    }
    return buffer_[place_++ - buffer_begin_];
  }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t next = byte();
      value |= (next & 0x7f) << shift;
      if (next < 0x80) return value;
    }
    has_failed_ = true;
    return 0;
  }

  int file_;
  bool has_failed_ = false;
  std::uint64_t place_ = 0;
  std::uint64_t buffer_begin_ = 0;
  std::size_t buffered_ = 0;
  std::array<std::uint8_t, 2048> buffer_{};
};

ModelFile::~ModelFile() { std::free(nodes_); }

void ModelFile::read(const char* path) {
  // Opening a pipe could take its data from the engine.
  struct stat status {};
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return;
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  Reader file(descriptor);
  file.for_each_field(static_cast<std::uint64_t>(status.st_size), [&](const Reader::Field& field) {
    if (field.number == kGraphOfModel) read_graph(file, field.end, 0);
  });
  close(descriptor);
  if (file.has_failed()) count_ = window_ = 0;
  std::ranges::sort(std::span(nodes_, count_), {}, &ModelNode::name);
}

// NOLINTBEGIN(misc-no-recursion): to kMaxNesting
void ModelFile::read_graph(Reader& file, std::uint64_t end, int nesting) {
  file.for_each_field(end, [&](const Reader::Field& field) {
    if (field.number == kNodeOfGraph) read_node(file, field.end, nesting);
  });
}

void ModelFile::read_node(Reader& file, std::uint64_t end, int nesting) {
  ModelNode node{.bits = 4};
  std::array<char, 256> name_room{};
  std::array<char, 32> room{};
  std::string_view name;
  bool states_mask = false;
  file.for_each_field(end, [&](const Reader::Field& field) {
    if (field.number == kNameOfNode) name = file.text(field, name_room);
    if (field.number == kOpOfNode) node.op = op_named(file.text(field, room));
    if (field.number != kAttributeOfNode) return;
    std::string_view attribute;
    std::uint64_t value = 0;
    file.for_each_field(field.end, [&](const Reader::Field& inner) {
      if (inner.number == kNameOfAttribute) attribute = file.text(inner, room);
      if (inner.number == kIntegerOfAttribute) value = inner.value;
      if (inner.number == kGraphOfAttribute && nesting < kMaxNesting)
        read_graph(file, inner.end, nesting + 1);
    });
    set_attribute(node, attribute, value);
    states_mask = states_mask || attribute == "causal";
  });
  if (node.op == Op::kGroupQueryAttention && !states_mask) node.is_causal = true;
  if (node.op != Op::kNone && !name.empty()) add(node, name);
}
// NOLINTEND(misc-no-recursion)

void ModelFile::add(ModelNode node, std::string_view name) {
  node.name = hash_of_name(name);
  if (node.op == Op::kMatMulNBits &&
      (node.depth == 0 || node.block_size == 0 || node.bits == 0 || node.bits > 8))
    return;
  if (node.window != 0) {
    const std::int32_t layer = abi::layer_in(name);
    if (layer < 0 || layer >= kMaxLayers || (window_ != 0 && window_ != node.window)) return;
    window_ = node.window;
    has_window_[static_cast<std::size_t>(layer)] = true;
  }
  if (count_ == capacity_) {
    void* more = std::realloc(nodes_, (2 * capacity_ + 256) * sizeof(ModelNode));
    if (more == nullptr) return;
    nodes_ = static_cast<ModelNode*>(more);
    capacity_ = 2 * capacity_ + 256;
  }
  nodes_[count_++] = node;
}

const ModelNode* ModelFile::find(std::string_view op, std::string_view name) const {
  const Op wanted = op_named(op);
  if (wanted == Op::kNone) return nullptr;
  // The two branches of an If may each have a node of that name.
  const auto same = std::ranges::equal_range(nodes(), hash_of_name(name), {}, &ModelNode::name);
  if (same.empty() || same.front().op != wanted) return nullptr;
  return std::ranges::count(same, same.front()) == std::ssize(same) ? &same.front() : nullptr;
}

}  // namespace lmprof::probe::onnxruntime
