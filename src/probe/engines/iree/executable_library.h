// What the probe reads of the interface between IREE's runtime and its CPU executables. IREE's
// compiler emits these structs, with a version number for their layout.
#pragma once

#include <cstdint>

namespace lmprof::probe::iree {

inline constexpr std::uint32_t kLibraryVersion = 6;  // from IREE 3.8
inline constexpr const char* kQuerySymbol = "iree_hal_executable_library_query";

struct DispatchState {
  std::uint32_t workgroup_size_x;
  std::uint32_t workgroup_size_y;
  std::uint16_t workgroup_size_z;
  std::uint16_t constant_count;
  std::uint32_t workgroups_x;
  std::uint32_t workgroups_y;
  std::uint16_t workgroups_z;
  std::uint8_t max_concurrency;
  std::uint8_t binding_count;
  const std::uint32_t* constants;
  void* const* bindings;
};

// Runs one workgroup of a dispatch, and gives zero unless that failed.
using WorkgroupFunction = int (*)(const void* environment, const DispatchState* dispatch,
                                  const void* workgroup);

struct Library {
  const std::uint32_t* version;
  std::uint32_t import_count;
  const void* imports;
  std::uint32_t export_count;
  WorkgroupFunction* functions;
  const void* attributes;
  const void* parameters;
  const void* occupancy;
  const char* const* names;
};

// Gives null unless the library has that version.
using QueryFunction = const Library* (*)(std::uint32_t version, const void* environment);

}  // namespace lmprof::probe::iree
