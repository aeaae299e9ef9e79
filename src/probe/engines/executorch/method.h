// The runtime's structs that the probe reads: a loaded method, its values and their tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "abi/records.h"
#include "probe/engines/executorch/plan.h"

namespace lmprof::probe::executorch {

struct Tensor {
  const std::int32_t* sizes;
  const void* dim_order;
  const void* strides;
  const void* data;
  std::ptrdiff_t rank;
  std::ptrdiff_t elements;
  std::size_t most_elements;
  std::int8_t type;  // as PyTorch numbers them

  bool holds_indices() const { return type == kInt32 || type == kInt64; }
  std::int64_t index_at(std::size_t place) const {
    return type == kInt64 ? static_cast<const std::int64_t*>(data)[place]
                          : static_cast<const std::int32_t*>(data)[place];
  }
  bool holds_floats() const { return type == 5 || type == 6 || type == 7 || type == 15; }
  std::size_t bytes() const;
  abi::OperandInfo operand() const;

  static constexpr std::int8_t kInt32 = 3;
  static constexpr std::int8_t kInt64 = 4;
};

struct Value {
  const Tensor* tensor;  // if the tag says so
  std::uint32_t tag;
};

// The start of executorch::runtime::Method.
struct Method {
  std::size_t chain;  // with the next, the instruction that is about to run
  std::size_t instruction;
  const void* program;
  const void* memory_manager;
  const void* temporary_allocator;
  const void* plan;
  const void* event_tracer;
  std::size_t value_count;
  const Value* values;
};

// A method's values, once their layout has been checked against its plan.
class Values {
 public:
  // Empty if the method is not laid out as the probe expects.
  static Values of(const Method& method);

  explicit operator bool() const { return !all_.empty(); }
  // Null if that value is no tensor.
  const Tensor* tensor(std::int32_t index) const;

 private:
  bool matches(Table plan) const;

  std::span<const Value> all_;
};

}  // namespace lmprof::probe::executorch
