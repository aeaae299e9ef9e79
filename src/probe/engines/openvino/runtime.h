// The functions of OpenVINO's runtime that the probe calls. Its objects are opaque here, and each
// function may throw.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "probe/engines/openvino/foreign.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::openvino {

// An ov::InferRequest. Its copies share the object that it starts with.
struct Request {
  SharedPointer shared;
};

// Room for one of OpenVINO's handles, which are two or three shared pointers.
struct Handle {
  std::array<void*, 32> words;
};
struct Tensor : Handle {
  void release();
};
struct CompiledModel : Handle {
  void release();
};
struct Any : Handle {
  void release();
};

// An ov::Output: an input or output of a model.
struct Port {
  SharedPointer node;
  std::size_t index;
};

struct Version {
  const char* build;  // such as "2026.4.1-22982-0123456789a-releases/2026/4"
};

inline std::string_view release_in(std::string_view build) {
  return {build.data(), std::min(build.find('-'), build.size())};
}

struct TypeInfo {
  const void* methods;
  const char* name;
};

struct Runtime {
  Version (*version)();
  Owned<CompiledModel> (*compiled_model_of)(Request*);
  Owned<Tensor> (*input_tensor)(Request*, std::size_t place);
  Owned<Tensor> (*output_tensor)(Request*, std::size_t place);
  const Vector<Port>& (*inputs)(const CompiledModel*);
  const Vector<Port>& (*outputs)(const CompiledModel*);
  const StringSet& (*names_of)(const Port*);
  Owned<Any> (*property)(const CompiledModel*, const StringArgument& name);
  const TypeInfo& (*type_in)(const Any*);
  const void* (*value_in)(const Any*);
  const Vector<std::size_t>& (*shape_of)(const Tensor*);
  std::size_t (*elements_in)(const Tensor*);
  std::size_t (*bytes_in)(const Tensor*);
  const void* (*data_in)(const Tensor*);
  void (*destroy_tensor)(Tensor*);
  void (*destroy_compiled_model)(CompiledModel*);
  void (*destroy_any)(Any*);

  bool shows_ends;  // so it has the next two
  void (*set_callback)(Request*, Callback& moved_from);
  bool (*wait_for)(Request*, std::int64_t ms);

  // The rest is for nodes, and is there only if `shows_nodes`.
  bool shows_nodes;
  Owned<SharedPointer> (*graph_of)(const CompiledModel*);
  Owned<Vector<SharedPointer>> (*nodes_in_order)(const void* graph);
  Owned<Vector<std::byte>> (*profile_of)(const Request*);
  const String& (*name_of)(const void* node);
  std::size_t (*input_count)(const void* node);
  std::size_t (*output_count)(const void* node);
  const void* (*producer)(const void* node, std::size_t input);
  const void* (*input_type)(const void* node, std::size_t input);
  const void* (*input_shape)(const void* node, std::size_t input);
  const void* (*output_type)(const void* node, std::size_t output);
  const void* (*output_shape)(const void* node, std::size_t output);
  Owned<String> (*type_name)(const void* type);
  std::size_t (*bits_of)(const void* type);
  Owned<String> (*shape_as_text)(const void* shape);
};

// Valid once find_runtime has succeeded.
inline constinit Runtime runtime{};

// False, with a note, if this release lacks a function that every hook needs.
bool find_runtime();
// Notes that something could not be seen, because this release is not what the probe expects.
void note_unknown_release(const char* unseen);

// A tensor's dimensions, from the outermost. Empty unless they agree with its number of elements.
std::span<const std::size_t> dimensions_of(const Tensor& tensor);

// The elements of a tensor of 32-bit or 64-bit integers, for as long as the tensor lives.
class Integers {
 public:
  Integers() = default;
  explicit Integers(const Tensor& tensor);

  std::size_t size() const { return size_; }
  std::int64_t operator[](std::size_t place) const {
    return is_wide_ ? static_cast<const std::int64_t*>(data_)[place]
                    : static_cast<const std::int32_t*>(data_)[place];
  }
  std::uint32_t count_nonzero(std::size_t begin, std::size_t end) const;

 private:
  const void* data_ = nullptr;
  std::size_t size_ = 0;
  bool is_wide_ = false;
};

// These give 0 if the model has no such property, or it is of another type.
std::int32_t number_property(const CompiledModel& model, std::string_view name);
NameId type_property(const CompiledModel& model, std::string_view name);
// The first device that runs the model and is no CPU, such as "GPU.0".
struct Devices {
  NameId accelerator;
  bool has_cpu;
};
Devices devices_of(const CompiledModel& model);

}  // namespace lmprof::probe::openvino
