// The parts of tvm-ffi 0.1's C interface, and of DLPack, that the probe reads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace lmprof::probe::tvm {

inline constexpr std::int32_t kHostDevice = 1;

struct Tensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t rank;
  std::uint8_t type_code;
  std::uint8_t type_bits;
  std::uint16_t type_lanes;
  const std::int64_t* shape;

  bool holds_floats() const { return type_code == 2 || type_code == 4; }
  std::uint64_t bytes() const;
};

struct Text {
  const char* data;
  std::size_t size;
};

struct Object;
inline constexpr std::int32_t kFunctionType = 68;

// An argument or a result. For a value of another type, each reader gives `otherwise`, an empty
// view or null.
struct Any {
  std::int32_t type;
  std::uint32_t short_length;
  std::int64_t bits;

  std::int64_t integer(std::int64_t otherwise) const;
  std::string_view text() const;
  std::span<const std::int64_t> shape() const;
  const Tensor* tensor() const;
};

// An Optional<Function>. Depending on the release it is a pointer or an Any.
struct MaybeFunction {
  Object** function() {
    Object** pointer = words.data();
    if (reinterpret_cast<std::uintptr_t>(*pointer) == kFunctionType) ++pointer;
    return *pointer != nullptr ? pointer : nullptr;
  }

  std::array<Object*, 2> words;
};

using Arguments = std::span<const Any>;
using SafeCall = int (*)(void* self, const Any* arguments, std::int32_t count, Any* result);

struct Library {
  // Looks the functions up in the library that holds `function`. False, with a note, for an unknown
  // release.
  bool bind_beside(const void* function);

  int (*create_function)(void* self, SafeCall call, void (*deleter)(void*), Object** made);
  int (*call)(Object* function, const Any* arguments, std::int32_t count, Any* result);
  int (*release)(Object* object);
  std::uint32_t patch_version;
};

}  // namespace lmprof::probe::tvm
