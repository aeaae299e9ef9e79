// ggml's own structs, as far as the probe reads them. Library::layout_is_known must be checked
// before any of them is read.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace lmprof::probe::ggml {

struct Graph;
struct Backend;
struct Scheduler;

struct Tensor {
  std::int32_t type;
  void* buffer;
  std::array<std::int64_t, 4> dims;
  std::array<std::size_t, 4> strides;
  std::int32_t op;  // its numbering changes between releases
  std::array<std::int32_t, 16> op_params;
  std::int32_t flags;
  std::array<const Tensor*, 10> sources;
  const Tensor* viewed;
  std::size_t view_offset;
  void* data;
  std::array<char, 64> name_buffer;
  void* extra;
  std::array<char, 8> padding;

  std::string_view name() const {
    return {name_buffer.data(), strnlen(name_buffer.data(), name_buffer.size())};
  }
};

// What ggml_tensor_overhead counts beyond the tensor.
inline constexpr std::size_t kObjectHeaderBytes = 32;

// The first fields of ggml_cgraph, for validation and calibration. The probe itself reads graphs
// through the library's functions.
struct GraphStart {
  std::int32_t size;
  std::int32_t node_count;
  std::int32_t leaf_count;
  const Tensor* const* nodes;
};

inline constexpr std::int32_t kMustComputeFlag = 16;

// The first fields of ggml_cplan.
struct Plan {
  std::size_t work_bytes;
  void* work;
  int threads;
};

// The first fields of ggml_compute_params.
struct ComputeParams {
  int thread;
  int threads;
};

}  // namespace lmprof::probe::ggml
