// How lmprof talks to `lmprof-otlp TRACE DEVICE_PROCESSES`, whose standard input is a socket. The
// arguments are the RequestFollower's.
//
// lmprof writes a line with the collector's URL. The sender answers with an empty line, or else
// with what is wrong. lmprof sends one byte once the trace exists, and another once it is whole.
// The sender then writes its last words to the socket, and exits. It also exits if lmprof does.
#pragma once

#include <chrono>

namespace lmprof::live::otlp {

inline constexpr char kProgram[] = "lmprof-otlp";
// How long the last spans may take, once the command has ended.
inline constexpr std::chrono::seconds kLastPatience{5};

}  // namespace lmprof::live::otlp
