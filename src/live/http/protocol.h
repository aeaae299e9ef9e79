// How lmprof talks to `lmprof-http metrics ADDRESS TRACE DEVICE_PROCESSES`, whose standard input is
// a socket. The last two arguments are the Follower's.
//
// The server writes one line to the socket: its URL, or else why it can't listen. lmprof sends one
// byte once the trace exists, and closes the socket to make the server exit.
#pragma once

namespace lmprof::live::http {

inline constexpr char kServeMetrics[] = "metrics";
inline constexpr char kUrlStart[] = "http://";

}  // namespace lmprof::live::http
