// The names by which lmprof, the recorder and the probe find each other.
//
// On this machine, lmprof gives the recorder a socket with --parent. lmprof sends each signal that
// it gets as one byte. The recorder sends three numbers, each as soon as it is known: the
// SessionKey::socket of its session (64 bits), the command's process id, and the command's exit
// code (32 bits each).
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>

namespace lmprof::abi {

// The version of the recorder's command line and output. A device's recorder may come from another
// build than the lmprof that drives it, so change this whenever those change.
inline constexpr char kRecorderProtocol[] = "5";

inline constexpr char kProbeFile[] = "liblmprof-probe.so";
// Beside it. On x86-64 the probe needs this to patch an engine that is linked into the program.
inline constexpr char kDisassemblerFile[] = "liblmprof-disassembler.so";
// Tells the probe where the session is: see locator.h.
inline constexpr char kSessionVariable[] = "LMPROF_SESSION";

// The file of the socket at which the recorder hands out the session. `number` is
// SessionKey::socket.
inline std::array<char, 48> socket_path(std::uint64_t number) {
  std::array<char, 48> path{};
  std::snprintf(path.data(), path.size(), "/tmp/lmprof-%llu.socket",
                static_cast<unsigned long long>(number));
  return path;
}

// With --keep, the recorder with this process id builds the trace's next file under this name, in
// the trace's folder.
inline std::array<char, 32> replacement_name(int pid) {
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), ".lmprof-%d.next", pid);
  return name;
}

// Each names the library that a program's annotations of that kind go to.
inline constexpr char kIttVariable[] = "INTEL_LIBITTNOTIFY64";
inline constexpr char kNvtxVariable[] = "NVTX_INJECTION64_PATH";

// An Android app has no environment to set, so its probe finds the session through this file, which
// lies in kAppFolder under the app's data folder.
inline constexpr char kLocatorFile[] = "session";
inline constexpr char kAppFolder[] = "code_cache/lmprof";
// If the app ends first, lmprof makes this file in kAppFolder before it stops the recorder.
inline constexpr char kAppEndedFile[] = "app-ended";

}  // namespace lmprof::abi
