// Stands between the command and the recorder's own output streams. A connection to a device lasts
// while anything holds those, so a process that the command leaves behind must not inherit them.
#pragma once

#include <array>
#include <thread>
#include <vector>

#include "record/file_descriptor.h"

namespace lmprof::record {

class OutputRelay {
 public:
  // Does nothing unless it is needed.
  explicit OutputRelay(bool is_needed);
  OutputRelay(const OutputRelay&) = delete;
  OutputRelay& operator=(const OutputRelay&) = delete;
  // Passes on what has been written so far. What comes later is discarded.
  ~OutputRelay();

  // In the command's process, before exec.
  void attach() const;

 private:
  struct Pipe {
    FileDescriptor from;
    FileDescriptor to;
  };
  static Pipe open_pipe();

  std::array<Pipe, 2> streams_;  // output and errors
  Pipe stop_;
  std::vector<std::thread> threads_;
};

}  // namespace lmprof::record
