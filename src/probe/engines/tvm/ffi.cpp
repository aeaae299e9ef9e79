// Decodes tvm-ffi's values, and looks up its C functions after checking its version.
#include "probe/engines/tvm/ffi.h"

#include <array>

#include "probe/hooks/module.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::tvm {
namespace {

enum Type : std::int32_t {
  kInteger = 1,
  kTensorPointer = 7,
  kShortString = 11,
  kString = 65,
  kShape = 69,
  kTensor = 70
};

// An object's content follows its header.
template <class Content>
const Content& content_of(std::int64_t object) {
  constexpr std::int64_t kHeaderBytes = 24;
  return *reinterpret_cast<const Content*>(object + kHeaderBytes);
}

}  // namespace

std::uint64_t Tensor::bytes() const {
  std::uint64_t bits = std::uint64_t{type_bits} * type_lanes;
  for (const std::int64_t size : std::span(shape, rank)) bits *= size;
  return (bits + 7) / 8;
}

std::int64_t Any::integer(std::int64_t otherwise) const {
  return type == kInteger ? bits : otherwise;
}

std::string_view Any::text() const {
  if (type == kShortString) return {reinterpret_cast<const char*>(&bits), short_length};
  if (type != kString) return {};
  const auto& text = content_of<Text>(bits);
  return {text.data, text.size};
}

std::span<const std::int64_t> Any::shape() const {
  struct Shape {
    const std::int64_t* data;
    std::size_t size;
  };
  if (type != kShape) return {};
  const auto& shape = content_of<Shape>(bits);
  return {shape.data, shape.size};
}

const Tensor* Any::tensor() const {
  if (type == kTensorPointer) return reinterpret_cast<const Tensor*>(bits);
  return type == kTensor ? &content_of<Tensor>(bits) : nullptr;
}

bool Library::bind_beside(const void* function) {
  const Module module = module_containing(function);
  void (*get_version)(std::uint32_t*) = nullptr;
  std::array<std::uint32_t, 3> version{};
  if (bind(module, "TVMFFIGetVersion", get_version)) get_version(version.data());
  patch_version = version[2];
  if (version[0] == 0 && version[1] == 1 && bind(module, "TVMFFIFunctionCreate", create_function) &&
      bind(module, "TVMFFIFunctionCall", call) && bind(module, "TVMFFIObjectDecRef", release)) {
    return true;
  }
  note(
      "This TVM's tvm-ffi is not a release from 0.1.1 to 0.1.x, so its phases and operators were "
      "not observed.");
  return false;
}

}  // namespace lmprof::probe::tvm
