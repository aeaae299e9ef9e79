// Reads an op's table in the model's FlatBuffers schema, and its tensors. The schema only grows, so
// the numbers of its fields and kinds hold for every release.
#include "probe/engines/mnn/ops.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "abi/layer_in.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/readable.h"

namespace lmprof::probe::mnn {
namespace {

template <class Value>
Value read_at(const std::byte* address) {
  Value value;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

// A table that is missing has no fields.
class Table {
 public:
  explicit Table(const std::byte* start) : start_(start) {}

  bool exists() const { return start_ != nullptr; }

  template <class Value>
  Value number(std::size_t field, Value usual = 0) const {
    const std::byte* value = find(field);
    return value != nullptr ? read_at<Value>(value) : usual;
  }

  Table table(std::size_t field) const { return Table(follow(field)); }

  template <class Element>
  std::span<const Element> list(std::size_t field) const {
    const std::byte* length = follow(field);
    if (length == nullptr) return {};
    return {reinterpret_cast<const Element*>(length + 4), read_at<std::uint32_t>(length)};
  }

 private:
  const std::byte* find(std::size_t field) const {
    if (start_ == nullptr) return nullptr;
    const std::byte* offsets = start_ - read_at<std::int32_t>(start_);
    const std::size_t place = 4 + 2 * field;
    const std::uint16_t offset =
        place < read_at<std::uint16_t>(offsets) ? read_at<std::uint16_t>(offsets + place) : 0;
    return offset != 0 ? start_ + offset : nullptr;
  }

  const std::byte* follow(std::size_t field) const {
    const std::byte* link = find(field);
    return link != nullptr ? link + read_at<std::uint32_t>(link) : nullptr;
  }

  const std::byte* start_;
};

// The fields of Op, Convolution2D, Convolution2DCommon and IDSTQuan.
constexpr std::size_t kOpParameters = 2, kOpName = 3, kOpKind = 5;
constexpr std::size_t kCommon = 0, kQuantisation = 3, kInWeightFile = 6;
constexpr std::size_t kKernelWidth = 2, kKernelHeight = 3, kGroups = 9, kOutputs = 10, kInputs = 11;
constexpr std::size_t kStorage = 2, kLowestValue = 8, kHalfScales = 15;

constexpr std::int32_t kConvolution = 12;
constexpr std::int32_t kAttention = 299;
constexpr std::int32_t kMostAxes = 16;

// The kinds that remain once MNN has lowered a model, under the names that its profiler gives.
NameId name_of_kind(std::int32_t kind) {
  struct Kind {
    std::int32_t number;
    std::string_view name;
  };
  static constexpr auto kKinds = std::to_array<Kind>({
      {2, "ArgMax"},         {6, "Copy"},
      {7, "BinaryOp"},       {9, "Cast"},
      {12, "Convolution"},   {13, "ConvolutionDepthwise"},
      {17, "Deconvolution"}, {22, "Eltwise"},
      {35, "Interp"},        {39, "MatMul"},
      {47, "Pooling"},       {49, "PReLU"},
      {65, "Range"},         {68, "Reduction"},
      {69, "ReLU"},          {70, "ReLU6"},
      {77, "Scale"},         {81, "Sigmoid"},
      {85, "Softmax"},       {95, "TanH"},
      {99, "TopKV2"},        {101, "UnaryOp"},
      {103, "Where"},        {128, "Raster"},
      {155, "DynamicQuant"}, {256, "Plugin"},
      {257, "Select"},       {299, "Attention"},
      {300, "FmhaV2"},       {303, "SplitGeLU"},
      {304, "GroupNorm"},    {305, "LinearAttention"},
      {306, "RoPE"},         {512, "Extra"},
      {513, "ConvInt8"},     {514, "Int8ToFloat"},
      {517, "FloatToInt8"},  {600, "While"},
      {603, "LayerNorm"},    {604, "GridSample"},
  });
  const auto* found = std::ranges::find(kKinds, kind, &Kind::number);
  if (found != kKinds.end()) return intern(found->name);
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "OpType %d", kind);
  return intern(text.data());
}

std::string_view float_type(const Place& place) {
  // A device's floats depend on its driver.
  return place.device != 0 ? "real" : place.has_half_floats ? "f16" : "f32";
}

abi::OperandInfo operand_of(const Tensor& tensor, const Place& place) {
  constexpr std::uint8_t kUnsigned = 1;
  constexpr std::uint8_t kFloat = 2;
  std::array<char, 8> integer{};
  std::snprintf(integer.data(), integer.size(), "%c%d", tensor.code == kUnsigned ? 'u' : 'i',
                tensor.bits);
  abi::OperandInfo operand{.type =
                               intern(tensor.code == kFloat ? float_type(place) : integer.data())};
  for (std::int32_t axis = tensor.rank - 1; axis >= 0 && operand.rank < operand.dims.size(); --axis)
    operand.dims[operand.rank++] = static_cast<std::uint32_t>(tensor.axes[axis].extent);
  return operand;
}

// A convolution's weights, as they lie in memory: f32[inputs, outputs], or q4[block size, blocks,
// outputs]. It has no type if they are unknown, or if it is more than a matrix multiplication.
abi::OperandInfo weights_of(const Table& convolution, const Model& model, const Place& place) {
  const Table common = convolution.table(kCommon);
  const auto inputs = common.number<std::uint32_t>(kInputs);
  const auto outputs = common.number<std::uint32_t>(kOutputs);
  if (inputs == 0 || outputs == 0 || common.number(kKernelWidth, 1) != 1 ||
      common.number(kKernelHeight, 1) != 1 || common.number(kGroups, 1) != 1)
    return {};
  constexpr std::int32_t kStoredAsHalves = 3;
  const Table quantisation = convolution.table(kQuantisation);
  if (!quantisation.exists() || quantisation.number(kStorage, 0) == kStoredAsHalves ||
      !model.keeps_quantised_weights)
    return {intern(float_type(place)), 2, {inputs, outputs}};

  // Its offset in the file, and the bytes of its weights and of their scales.
  const std::span<const std::byte> part =
      std::as_bytes(convolution.list<std::uint64_t>(kInWeightFile));
  if (part.size() < 24) return {};
  const std::uint64_t bits = 8 * read_at<std::uint64_t>(&part[8]) / inputs / outputs;
  const std::uint64_t bytes_of_scale = quantisation.number<std::uint8_t>(kHalfScales) != 0 ? 2 : 4;
  const std::uint64_t numbers_in_block = quantisation.number(kLowestValue, 0) != 0 ? 2 : 1;
  const auto blocks = static_cast<std::uint32_t>(read_at<std::uint64_t>(&part[16]) /
                                                 bytes_of_scale / numbers_in_block / outputs);
  if (bits == 0 || bits > 8 || blocks == 0 || inputs % blocks != 0) return {};
  const std::array<char, 2> type = {'q', static_cast<char>('0' + bits)};
  return {intern({type.data(), type.size()}), 3, {inputs / blocks, blocks, outputs}};
}

std::string_view name_of(const Table& op) {
  const std::span<const char> name = op.list<char>(kOpName);
  return {name.data(), name.size()};
}

}  // namespace

bool is_plausible_op(const std::byte* op) {
  if (!is_readable(op)) return false;
  const std::byte* offsets = op - read_at<std::int32_t>(op);
  constexpr std::uint16_t kMostBytes = 64;
  return is_readable(offsets) && read_at<std::uint16_t>(offsets) <= kMostBytes &&
         read_at<std::uint16_t>(offsets) >= 4 && read_at<std::uint16_t>(offsets) % 2 == 0;
}

bool are_plausible(const Tensors& tensors) {
  return is_plausible(tensors) && std::ranges::all_of(tensors.elements(), [](const Tensor* tensor) {
           return is_readable(tensor) && tensor->rank >= 0 && tensor->rank <= kMostAxes &&
                  tensor->lanes == 1 && (tensor->rank == 0 || is_readable(tensor->axes));
         });
}

std::uint64_t fingerprint_of(const ScheduledOp& origin, const Command& command) {
  std::uint64_t hash = mix(reinterpret_cast<std::uintptr_t>(origin.op),
                           Table(command.op).number<std::uint32_t>(kOpKind));
  for (const Tensors* tensors : {&command.inputs, &command.outputs}) {
    for (const Tensor* tensor : tensors->elements()) {
      hash = mix(hash, static_cast<std::uint32_t>(tensor->rank));
      for (std::int32_t axis = 0; axis < tensor->rank; ++axis)
        hash = mix(hash, static_cast<std::uint32_t>(tensor->axes[axis].extent));
    }
  }
  return hash;
}

NameId weight_type_of(const Command& command, const Model& model, const Place& place) {
  const Table op(command.op);
  if (op.number<std::int32_t>(kOpKind) != kConvolution) return 0;
  return weights_of(op.table(kOpParameters), model, place).type;
}

std::uint64_t describe_command(const ScheduledOp& origin, const Command& command,
                               const Model& model, const Place& place, Id phase) {
  constexpr std::size_t kMostInputs = 3;
  const Table op(command.op);
  const auto kind = op.number<std::int32_t>(kOpKind);
  std::array<abi::OperandInfo, kMostInputs + 2> operands;
  std::size_t count = 0;
  for (const Tensor* input : command.inputs.elements()) {
    if (count < kMostInputs) operands[count++] = operand_of(*input, place);
  }
  // What the op reads besides its inputs comes behind them.
  abi::OperandInfo held{};
  if (kind == kConvolution && count == 1) held = weights_of(op.table(kOpParameters), model, place);
  if (kind == kAttention && model.has_plain_cache) held.type = intern("cache");
  if (held.type != 0 && !place.is_encoder) operands[count++] = held;
  const std::span outputs = command.outputs.elements();
  if (!outputs.empty()) operands[count++] = operand_of(*outputs.front(), place);

  // The commands that an op is lowered to have no names of their own.
  const std::string_view name = name_of(op).empty() ? name_of(Table(origin.op)) : name_of(op);
  const NameId kind_name = name_of_kind(kind);
  return markers::describe_in_generation({.name = name.empty() ? kind_name : intern(name),
                                          .op = kind_name,
                                          .backend = place.backend,
                                          .layer = abi::layer_in(name),
                                          .inputs = {operands.data(), count},
                                          .device = place.device,
                                          .ends_with_output = !outputs.empty()},
                                         phase);
}

}  // namespace lmprof::probe::mnn
