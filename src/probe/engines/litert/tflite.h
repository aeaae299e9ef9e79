// The structs and interfaces of LiteRT's interpreter (once TensorFlow Lite) that the probe uses.
// Plugins are built against the structs, so they only ever grow. graphs.cpp checks them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace lmprof::probe::litert {

// The numbers follow the size.
struct IntArray {
  std::int32_t size;
};

inline std::span<const std::int32_t> items_of(const IntArray* array) {
  if (array == nullptr || array->size <= 0) return {};
  return {&array->size + 1, static_cast<std::size_t>(array->size)};
}

struct Blocks {
  std::int32_t scale_tensor;
  std::int32_t zero_point_tensor;
  std::int32_t size;
};

struct Tensor {
  static constexpr std::int32_t kInt32 = 2;      // a `type`
  static constexpr std::int32_t kInFile = 1;     // an `allocation`
  static constexpr std::int32_t kOnDevice = 8;   // another
  static constexpr std::int32_t kBlockwise = 2;  // a `quantisation`

  std::int32_t type;
  const void* data;
  const IntArray* dims;  // outermost first
  std::uint64_t scale_and_zero_point;
  std::int32_t allocation;
  std::size_t bytes;
  const void* file;
  const char* own_name;
  const void* delegate;
  std::uint64_t handle_and_flags;
  std::int32_t quantisation;
  const Blocks* blocks;  // only if it is kBlockwise
  const void* sparsity;
  const IntArray* declared_dims;  // -1 where the length changes from run to run

  std::string_view name() const { return own_name != nullptr ? own_name : ""; }

  std::uint64_t elements() const {
    std::uint64_t product = 1;
    for (const std::int32_t length : items_of(dims)) product *= static_cast<std::uint32_t>(length);
    return product;
  }

  bool changes_shape() const {
    for (const std::int32_t length : items_of(declared_dims)) {
      if (length < 0) return true;
    }
    return false;
  }
};

// What a delegate's node has as its `parameters`.
struct Delegation {
  const void* delegate;
  const IntArray* replaced_nodes;
};

struct Node {
  const IntArray* inputs;  // -1 for one that is left out
  const IntArray* outputs;
  const IntArray* intermediates;
  const IntArray* temporaries;
  const void* kernel;
  const void* parameters;
  const void* custom_options;
  std::int32_t custom_options_bytes;
  const void* delegate;
  bool has_side_effects;
};

// A kernel that comes through the interpreter's API for plugins, such as an NPU's delegate.
struct PluginOperator {
  const char* name;
  std::int32_t version;
  std::array<void*, 3> init_free_and_prepare;
  void* invoke;
  void* asynchronous_kernel;
  std::int32_t code;
  std::int32_t borrowed_node;
  std::uint64_t in_place;
  void* data;
  std::array<void*, 3> init_free_and_prepare_with_data;
  void* invoke_with_data;
};

struct Registration {
  static constexpr std::int32_t kCustom = 32;  // a `code`
  static constexpr std::int32_t kDelegate = 51;

  void* init;
  void* free;
  void* prepare;
  void* invoke;
  void* describe;
  std::int32_t code;
  const char* custom_name;
  std::int32_t version;
  PluginOperator* plugin;
};

// Each node has its own copy of its registration, right behind it.
inline const Registration& registration_of(const Node& node) {
  return *reinterpret_cast<const Registration*>(&node + 1);
}

// Only the methods that a delegate may call. The first two entries are the destructors.
class Profiler {
 public:
  static constexpr std::int32_t kTimedByDelegate = 8;

  virtual void destroy() {}
  virtual void destroy_and_free() {}
  virtual std::uint32_t begin(const char*, std::int32_t, std::int64_t, std::int64_t) { return 0; }
  virtual void end_with_status(std::uint32_t, std::int64_t, std::int64_t) {}
  virtual void end(std::uint32_t) {}
  virtual void add(const char* /*name*/, std::int32_t /*kind*/, std::uint64_t /*microseconds*/,
                   std::int64_t, std::int64_t) {}
  virtual void add_with_data(const char*, std::int32_t, const void*) {}

 protected:
  ~Profiler() = default;
};

struct Context;
using FindNode = int (*)(Context*, int index, const Node** node, const Registration** registration);

// A part of each subgraph, which its kernels are given.
struct Context {
  std::size_t tensor_count;
  void* get_plan;
  const Tensor* tensors;
  void* subgraph;
  std::array<void*, 3> resize_report_and_add;
  FindNode find_node;  // only while a delegate is being applied
  void* replace_nodes;
  std::int32_t threads;
  std::array<void*, 2> get_and_set_external;
  bool allows_half;
  Profiler* profiler;

  // Null for a place that the list lacks or leaves out.
  const Tensor* tensor_at(const IntArray* list, std::size_t place) const {
    const std::span indices = items_of(list);
    if (place >= indices.size()) return nullptr;
    const auto index = static_cast<std::size_t>(indices[place]);
    return index < tensor_count ? tensors + index : nullptr;
  }
};

// The memory planner's view of a subgraph: tflite::InterpreterInfo.
struct GraphView {
  struct Methods {
    std::array<void*, 2> destructors;
    std::size_t (*tensor_count)(const GraphView*);
    const Tensor* (*tensor)(const GraphView*, std::size_t index);
    const Tensor* (*tensors)(const GraphView*);
    std::size_t (*plan_length)(const GraphView*);
    void* node_count;
    const Node* (*node)(const GraphView*, std::size_t place_in_plan);
    Registration* (*registration)(const GraphView*, std::size_t place_in_plan);
    std::array<void*, 3> node_index_inputs_and_outputs;
    void* variables;
  };

  const Methods* methods;
  void* subgraph;
};

}  // namespace lmprof::probe::litert
