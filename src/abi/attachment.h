// How the recorder and the probe meet in a process that was already running: `record --pid`.
//
// The recorder has the process load kAttachLibrary and call kAttachFunction. That starts a thread,
// which installs the hooks, and removes them once the recorder no longer holds the lock on the
// session's file. The kernel drops that lock even if the recorder is killed.
//
// The probe's names and ids refer to its session for good. So it keeps the session's file open, and
// a later recorder takes that over.
#pragma once

#include <fcntl.h>

#include <atomic>
#include <cstdint>

namespace lmprof::abi {

inline constexpr char kAttachLibrary[] = "liblmprof-attach.so";
// Takes the session's locator and the probe's folder, and gives whether the thread was started.
inline constexpr char kAttachFunction[] = "lmprof_attach";
// An Attachment, which the recorder reads from outside.
inline constexpr char kAttachmentSymbol[] = "lmprof_attachment";

enum class Presence : std::uint32_t { kAway, kArriving, kPresent, kFoundNoSession };

struct Attachment {
  std::uint32_t version;  // kSessionVersion. It stays first in every release
  std::atomic<Presence> presence;
  std::atomic<std::int32_t> descriptor;  // of the session's file, or -1
};

inline struct flock recorders_lock() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  return lock;
}

}  // namespace lmprof::abi
