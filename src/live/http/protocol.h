// How lmprof talks to `lmprof-http metrics ADDRESS TRACE`, whose standard input is a socket.
//
// It answers with one line: its URL, or else why it can't listen. A byte then tells it that the
// trace is there, and it ends when the socket is closed.
#pragma once

namespace lmprof::live::http {

inline constexpr char kServeMetrics[] = "metrics";
inline constexpr char kUrlStart[] = "http://";

}  // namespace lmprof::live::http
