// Reads the types and shapes of a PyTorch op's tensors, at offsets that are found by searching
// PyTorch's structs for two known tensors.
#include "probe/engines/torch/inputs.h"

#include <algorithm>
#include <atomic>

#include "probe/runtime/names.h"

namespace lmprof::probe::torch {
namespace {

struct Arguments {
  const Value* values;
  std::size_t count;
};

constexpr std::uint16_t kInt64 = 4;
constexpr std::uint16_t kFloat32 = 6;
// Type names, indexed by c10::ScalarType. A tensor whose type has no name here, such as an
// undefined tensor, is left out.
constexpr std::array<std::string_view, 25> kTypes = {
    "u8",  "i8",   "i16",  "i32", "i64", "f16",    "f32",   "f64",   "c32",
    "c64", "c128", "bool", "qi8", "qu8", "qi32",   "bf16",  "qu4x2", "qu2x4",
    "",    "",     "",     "",    "",    "f8e5m2", "f8e4m3"};

// The offsets, in words, of the arguments in a RecordFunction and of the shape in a TensorImpl.
// They are written before `is_learnt` is set.
std::size_t arguments_place = 0;
std::size_t shape_place = 0;
std::array<NameId, kTypes.size()> type_names;
std::atomic<bool> is_learnt = false;

template <class Part>
const Part& part_at(const void* object, std::size_t place) {
  return *reinterpret_cast<const Part*>(static_cast<const std::uintptr_t*>(object) + place);
}

bool find_arguments(const RecordFunction& call, const KnownTensors& tensors) {
  // The dispatcher keeps both the call and its arguments on the stack, just above this frame.
  constexpr std::size_t kMaxWords = 64;
  constexpr std::uintptr_t kNearby = 4096;
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  const auto last = reinterpret_cast<std::uintptr_t>(&call) + kNearby;
  if (last - frame > 4 * kNearby) return false;
  for (arguments_place = 0; arguments_place < kMaxWords; ++arguments_place) {
    const auto& [values, count] = part_at<Arguments>(&call, arguments_place);
    const auto address = reinterpret_cast<std::uintptr_t>(values);
    if (count == 2 && address > frame && address < last && values[0].payload == tensors.first &&
        values[1].payload == tensors.second) {
      return values[0].tag == kTensorTag && values[1].tag == kTensorTag;
    }
  }
  return false;
}

bool find_shapes(const KnownTensors& tensors) {
  constexpr std::size_t kMaxWords = 12;
  for (shape_place = 0; shape_place < kMaxWords; ++shape_place) {
    const auto& first = part_at<TensorShape>(tensors.first, shape_place);
    const auto& second = part_at<TensorShape>(tensors.second, shape_place);
    if (first.rank != 3 || first.here[0] != 3 || first.here[1] != 5 || first.here[2] != 7) continue;
    return first.elements == std::int64_t{3} * 5 * 7 && first.type == kFloat32 &&
           second.rank == 2 && second.elements == std::int64_t{11} * 13 && second.type == kInt64;
  }
  return false;
}

void describe(const TensorShape& shape, abi::OperandInfo& info) {
  const std::int64_t* sizes =
      shape.rank <= TensorShape::kInlineRank ? shape.here.data() : shape.elsewhere;
  info = {.type = type_names[shape.type],
          .rank = static_cast<std::uint32_t>(std::min(shape.rank, info.dims.size()))};
  for (std::size_t axis = 0; axis < shape.rank; ++axis) {
    // Dimensions that there is no room for are folded into the outermost.
    std::uint32_t& dim = info.dims[std::min(axis, info.dims.size() - 1)];
    const std::uint64_t size =
        std::clamp<std::int64_t>(sizes[shape.rank - 1 - axis], 0, UINT32_MAX);
    dim = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(axis < info.dims.size() ? size : size * dim, UINT32_MAX));
  }
}

}  // namespace

void learn_layout(const RecordFunction& call, const KnownTensors& tensors) {
  if (knows_layout() || !find_arguments(call, tensors) || !find_shapes(tensors)) return;
  std::transform(kTypes.begin(), kTypes.end(), type_names.begin(), intern);
  is_learnt.store(true, std::memory_order_release);
}

bool knows_layout() { return is_learnt.load(std::memory_order_acquire); }

std::span<const abi::OperandInfo> read_inputs(const RecordFunction& call, Inputs& storage) {
  if (!knows_layout()) return {};
  const auto& [values, count] = part_at<Arguments>(&call, arguments_place);
  std::size_t used = 0;
  for (const Value& value : std::span(values, count)) {
    if (value.tag != kTensorTag || value.payload == nullptr) continue;
    const auto& shape = part_at<TensorShape>(value.payload, shape_place);
    if (shape.type >= type_names.size() || type_names[shape.type] == 0) continue;
    describe(shape, storage[used++]);
    if (used == storage.size()) break;
  }
  return {storage.data(), used};
}

}  // namespace lmprof::probe::torch
