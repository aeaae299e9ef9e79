// Makes the recorder a subreaper, so that it can reap and list what the command leaves behind.
#include "record/launch/orphans.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "record/common/process_tree.h"

namespace lmprof::record {

Orphans::Orphans() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (reap()) earlier_children_ = alive();
}

bool Orphans::reap(pid_t command) const {
  for (;;) {
    siginfo_t ended{};
    // The sensors' threads wait for their own helpers.
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) != 0) return false;
    if (ended.si_pid == 0 || ended.si_pid == command) return true;
    waitpid(ended.si_pid, nullptr, 0);
  }
}

std::vector<pid_t> Orphans::alive() const {
  std::vector<pid_t> family = family_of(getpid());
  std::erase(family, getpid());
  for (const pid_t earlier : earlier_children_) {
    for (const pid_t pid : family_of(earlier)) std::erase(family, pid);
  }
  return family;
}

}  // namespace lmprof::record
