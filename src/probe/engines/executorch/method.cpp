// Checks a loaded method against its plan, which says what each of its values has to be.
#include "probe/engines/executorch/method.h"

#include <algorithm>
#include <array>

#include "probe/runtime/names.h"

namespace lmprof::probe::executorch {
namespace {

struct ElementType {
  std::int8_t number;
  std::uint8_t bytes;
  StaticName name;
};

constinit std::array<ElementType, 11> element_types{{{6, 4, StaticName("f32")},
                                                     {4, 8, StaticName("i64")},
                                                     {5, 2, StaticName("f16")},
                                                     {15, 2, StaticName("bf16")},
                                                     {0, 1, StaticName("u8")},
                                                     {1, 1, StaticName("i8")},
                                                     {2, 2, StaticName("i16")},
                                                     {3, 4, StaticName("i32")},
                                                     {7, 8, StaticName("f64")},
                                                     {11, 1, StaticName("bool")},
                                                     {-1, 0, StaticName("other")}}};

ElementType& element_type(std::int8_t number) {
  return *std::ranges::find(element_types.begin(), element_types.end() - 1, number,
                            &ElementType::number);
}

}  // namespace

std::size_t Tensor::bytes() const {
  return static_cast<std::size_t>(elements) * element_type(type).bytes;
}

abi::OperandInfo Tensor::operand() const {
  abi::OperandInfo info{element_type(type).name.id(), 0, {}};
  for (std::ptrdiff_t axis = rank - 1; axis >= 0; --axis) {
    const auto length = static_cast<std::uint32_t>(sizes[axis]);
    if (info.rank < info.dims.size()) {
      info.dims[info.rank++] = length;
    } else {
      info.dims.back() *= length;
    }
  }
  return info;
}

const Tensor* Values::tensor(std::int32_t index) const {
  constexpr std::uint32_t kTensorTag = 1;
  const auto place = static_cast<std::size_t>(index);
  return place < all_.size() && all_[place].tag == kTensorTag ? all_[place].tensor : nullptr;
}

// A tensor's sizes may change, but it keeps the rank and the type that the plan gives it.
bool Values::matches(Table plan) const {
  if (!can_read(all_.data(), all_.size_bytes())) return false;
  for (const int list : {fields::kInputs, fields::kOutputs}) {
    for (const std::int32_t index : plan.list<std::int32_t>(list)) {
      const Table planned = tensor_in_plan(plan, index);
      const std::span largest = planned.list<std::int32_t>(fields::kSizes);
      if (largest.empty()) continue;
      const auto found = read_at<Tensor>(tensor(index));
      if (found.rank != std::ssize(largest) || !can_read(found.sizes, largest.size_bytes()) ||
          found.type != planned.number<std::int8_t>(fields::kType))
        return false;
      std::ptrdiff_t elements = 1;
      for (std::size_t axis = 0; axis < largest.size(); ++axis) elements *= found.sizes[axis];
      if (elements != found.elements) return false;
    }
  }
  return true;
}

Values Values::of(const Method& method) {
  const Table plan = Table::in_doubt(method.plan);
  if (method.value_count == 0 || method.value_count != plan.count(fields::kValues) ||
      plan.count(fields::kChains) == 0)
    return {};
  Values values;
  values.all_ = {method.values, method.value_count};
  return values.matches(plan) ? values : Values();
}

}  // namespace lmprof::probe::executorch
