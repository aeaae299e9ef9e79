// The pseudo-terminal that the profiled command prints to under --live. Its bytes go on to the real
// terminal unchanged. An unfinished character or escape sequence is held back until the rest
// arrives, since painting the panel in the middle of one would break it.
#pragma once

#include <string>

#include "live/screen.h"
#include "posix/descriptor.h"

namespace lmprof::live {

class PseudoTerminal {
 public:
  // Forks, so construct it before starting any thread. Throws std::system_error.
  PseudoTerminal();
  // Passes on the remaining output. A process that outlives lmprof can still print.
  ~PseudoTerminal();

  // Call it in the process that will start the command. It redirects standard output and standard
  // error here, if they go to the terminal.
  void attach() const;
  // Returns whether the size has changed.
  bool resize(Size size) const;

  int readable() const { return master_.get(); }
  // Copies the output that is waiting to the real terminal.
  void pass_on();

 private:
  void start_relay_process();

  posix::Descriptor master_;
  posix::Descriptor slave_;
  posix::Channel to_successor_;
  std::string unfinished_;
};

}  // namespace lmprof::live
