#pragma once

namespace lmprof::abi {

// Names the recorder's command line and output. A device's recorder may come from another build
// than the lmprof that drives it, so change this whenever those change.
inline constexpr char kRecorderProtocol[] = "3";

inline constexpr char kProbeFile[] = "liblmprof-probe.so";
// Tells the probe where the session is: see locator.h.
inline constexpr char kSessionVariable[] = "LMPROF_SESSION";

// Each names the library that a program's annotations of that kind go to.
inline constexpr char kIttVariable[] = "INTEL_LIBITTNOTIFY64";
inline constexpr char kNvtxVariable[] = "NVTX_INJECTION64_PATH";

// An Android app has no environment to set, so its probe finds the session through this file, in
// this folder under its own.
inline constexpr char kLocatorFile[] = "session";
inline constexpr char kAppFolder[] = "code_cache/lmprof";

}  // namespace lmprof::abi
