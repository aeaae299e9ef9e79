// Adopts the command's processes whose parents have ended, so that the recorder can tell whether
// any outlives the command. Only the recorder's main thread may use this.
#pragma once

#include <sys/types.h>

#include <vector>

namespace lmprof::record {

class Orphans {
 public:
  // Construct this before the command starts.
  Orphans();

  // Reaps the children that have ended, but not `command`. False if the recorder has no child left.
  bool reap(pid_t command = 0) const;
  // The orphans that still run, and their descendants. Call it once the sensors have ended their
  // helper programs, which would be listed too.
  std::vector<pid_t> alive() const;

 private:
  std::vector<pid_t> earlier_children_;  // inherited from a shell that exec'd the recorder
};

}  // namespace lmprof::record
