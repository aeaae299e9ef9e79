// On a remote device, passes the command's output and errors on through pipes of the recorder's.
// ssh and adb keep a connection open for as long as any process holds its streams, so a process
// that the command leaves behind must not inherit those streams.
#pragma once

#include <array>
#include <thread>
#include <vector>

#include "posix/descriptor.h"

namespace lmprof::record {

class OutputRelay {
 public:
  // If `is_needed` is false, the command writes straight to the recorder's streams.
  explicit OutputRelay(bool is_needed);
  OutputRelay(const OutputRelay&) = delete;
  OutputRelay& operator=(const OutputRelay&) = delete;
  // Passes on what has been written so far. What comes later is discarded.
  ~OutputRelay();

  // Makes the pipes the standard output and error. Call it in the command's process, before exec.
  void attach() const;

 private:
  std::array<posix::Pipe, 2> streams_;  // output and errors
  posix::Pipe stop_;                    // closing it tells the threads to stop
  std::vector<std::thread> threads_;
};

}  // namespace lmprof::record
