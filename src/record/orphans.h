// The command's processes whose parents have ended. The recorder adopts them, so that it can tell
// whether any outlives the command. Only its main thread may use this.
#pragma once

#include <sys/types.h>

#include <vector>

namespace lmprof::record {

class Orphans {
 public:
  // Before the command starts.
  Orphans();

  // Reaps those that have ended, but not `command`. False if the recorder has no child left.
  bool reap(pid_t command = 0) const;
  // With their descendants. Call it once the sensors have ended their helpers.
  std::vector<pid_t> alive() const;

 private:
  std::vector<pid_t> earlier_children_;  // of a shell that the recorder took the place of
};

}  // namespace lmprof::record
