// Calls into ONNX Runtime's C API, which is one table of function pointers, `OrtApi`. Releases only
// add to the table's end, so a function keeps its index.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "probe/runtime/session.h"

namespace lmprof::probe::onnxruntime {

struct Status;  // null for success

// Indexes into the table, from onnxruntime_c_api.h.
enum class Entry : std::uint16_t {
  kCreateSession = 7,
  kCreateSessionFromArray = 8,
  kRun = 9,
  kCreateSessionOptions = 10,
  kCloneSessionOptions = 12,
  kEnableProfiling = 14,
  kDisableProfiling = 15,
  kSetIntraOpNumThreads = 24,
  kSessionGetInputCount = 30,
  kSessionGetOutputCount = 31,
  kSessionGetInputName = 36,
  kSessionGetOutputName = 37,
  kCreateRunOptions = 39,
  kRunOptionsGetRunTag = 45,
  kGetTensorMutableData = 51,
  kGetTensorElementType = 60,
  kGetDimensionsCount = 61,
  kGetDimensions = 62,
  kGetTensorTypeAndShape = 65,
  kAllocatorFree = 76,
  kGetAllocatorWithDefaultOptions = 78,
  kReleaseStatus = 93,
  kReleaseSession = 95,
  kReleaseRunOptions = 97,
  kReleaseTensorTypeAndShapeInfo = 99,
  kReleaseSessionOptions = 100,
  kSessionEndProfiling = 110,
  kRunWithBinding = 133,
  kReleaseIoBinding = 135,
  kBindInput = 136,
  kClearBoundInputs = 141,
  kSessionGetProfilingStartTimeNs = 146,
  kCreateSessionWithPrepackedWeightsContainer = 168,
  kCreateSessionFromArrayWithPrepackedWeightsContainer = 169,
  kGetTensorMemoryInfo = 194,
  kMemoryInfoGetDeviceType = 225,
  kRunAsync = 260,
  kRunOptionsEnableProfiling = 415,  // from 1.25, as is the next
  kRunOptionsDisableProfiling = 416,
};

// One copy of the library, with its functions as they were before any was hooked.
struct Api {
  void* const* table;
  NameId version;
  std::array<void*, static_cast<std::size_t>(Entry::kRunOptionsDisableProfiling) + 1> functions;

  // Null if this release lacks it.
  void* operator[](Entry entry) const { return functions[static_cast<std::size_t>(entry)]; }
  bool profiles_single_runs() const {
    return (*this)[Entry::kRunOptionsEnableProfiling] != nullptr;
  }

  template <class Result = void, class... Args>
  Result call(Entry entry, Args... args) const {
    return reinterpret_cast<Result (*)(Args...)>((*this)[entry])(args...);
  }

  template <class... Args>
  bool succeeds(Entry entry, Args... args) const {
    auto* status = call<Status*>(entry, args...);
    if (status != nullptr) call(Entry::kReleaseStatus, status);
    return status == nullptr;
  }
};

// The API of the library that has this OrtGetApiBase. Null, with a note, for a release that is not
// known.
const Api* api_from(void* get_api_base);
// The copy of the library whose table had `function` at that entry.
const Api& api_with(Entry entry, void* function);

}  // namespace lmprof::probe::onnxruntime
