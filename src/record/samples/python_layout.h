// Where CPython keeps its threads, their frames and the names of their code, in each release. The
// offsets are those of offsetof with that release's headers.
#pragma once

#include <array>
#include <cstdint>

namespace lmprof::record {

struct PythonLayout {
  // The fields that are read, in the order of `offsets`.
  enum Field {
    kFirstInterpreter,  // _PyRuntimeState.interpreters.head
    kNextInterpreter,   // PyInterpreterState.next
    kFirstThread,       // PyInterpreterState.threads.head
    kNextThread,        // PyThreadState.next
    kThreadId,          // PyThreadState.native_thread_id
    kCurrentFrame,      // PyThreadState.current_frame, or .cframe
    kCallersFrame,      // _PyInterpreterFrame.previous
    kFramesCode,        // _PyInterpreterFrame.f_executable, or .f_code
    kFramesOwner,       // _PyInterpreterFrame.owner
    kFileName,          // PyCodeObject.co_filename
    kQualifiedName,     // PyCodeObject.co_qualname
    kFirstLine,         // PyCodeObject.co_firstlineno
    kFieldCount,
  };

  int minor_version;
  std::array<std::uint64_t, kFieldCount> offsets;
  int frame_in_cframe = -1;  // _PyCFrame.current_frame, in releases that have that struct
  // sizeof(PyASCIIObject) and sizeof(PyCompactUnicodeObject), which a string's characters follow.
  std::uint64_t ascii_header = 40;
  std::uint64_t unicode_header = 56;

  // From 3.13 on, _PyRuntime starts with _Py_DebugOffsets, which holds the offsets of that very
  // build. `offsets` then says where in it each one is.
  bool describes_itself() const { return minor_version >= 13; }
};

inline constexpr auto kPythonLayouts = std::to_array<PythonLayout>({
    {11, {40, 0, 16, 8, 160, 56, 48, 32, 69, 112, 128, 72}, 8, 48, 72},
    {12, {40, 0, 72, 8, 144, 56, 8, 0, 70, 112, 128, 68}, 0},
    {13, {40, 64, 72, 168, 200, 184, 232, 240, 264, 280, 296, 312}},
    {14, {40, 64, 72, 192, 224, 208, 256, 264, 288, 320, 336, 352}},
    {15, {40, 64, 72, 192, 248, 208, 320, 328, 352, 384, 400, 416}},
});

// The same in every release above.
inline constexpr std::uint64_t kPythonFreeThreaded = 16;  // _Py_DebugOffsets.free_threaded
inline constexpr std::uint64_t kPythonType = 8;           // PyObject.ob_type
inline constexpr std::uint64_t kPythonStringLength = 16;  // PyASCIIObject.length
inline constexpr std::uint64_t kPythonStringState = 32;   // PyASCIIObject.state
// A frame with this owner or a higher one only marks a call from C.
inline constexpr std::uint8_t kPythonOwnedByC = 3;

}  // namespace lmprof::record
