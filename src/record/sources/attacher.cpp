// Takes each process with an engine one step further in every round, from loading the probe to its
// hooks being in place. No round waits for a safe point, since the rings must be drained meanwhile.
#include "record/sources/attacher.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "engines/all.h"
#include "record/attach/remote_call.h"
#include "record/common/platform.h"
#include "record/common/process_tree.h"

namespace lmprof::record {
namespace {

constexpr std::chrono::milliseconds kSearchPeriod{200};
constexpr std::chrono::milliseconds kPeriodWhileArriving{10};
constexpr std::chrono::seconds kPatience{10};

bool is_same_file(const std::string& path, int descriptor) {
  struct stat first {};
  struct stat second {};
  return stat(path.c_str(), &first) == 0 && fstat(descriptor, &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

std::string_view c_library_of(const ProcessMemory& memory) {
  if (find_in_c_library(memory, "gnu_get_libc_version") != 0) return "glibc";
  return find_in_c_library(memory, "__errno") != 0 ? "bionic" : "musl";
}

bool has_hooks(const std::optional<LoadedProbe>& probe) {
  return probe && (probe->presence == abi::Presence::kArriving ||
                   probe->presence == abi::Presence::kPresent);
}

}  // namespace

Attacher::Attacher(pid_t root, std::filesystem::path libraries,
                   std::filesystem::path other_libraries, SharedSession& session,
                   trace::Writer& writer)
    : root_(root),
      libraries_(std::move(libraries)),
      other_libraries_(std::move(other_libraries)),
      session_(&session),
      writer_(&writer),
      new_processes_{root} {
  lock_session(session.descriptor(), root);
  for (const pid_t pid : family_of(root)) members_[pid].since = {};
}

void Attacher::note(const std::string& text) {
  writer_->write(trace::Note{writer_->intern(text), true});
}

// Only a new process's parent is read, since this runs five times a second.
void Attacher::find_members() {
  std::set<pid_t> strangers;
  for (const pid_t pid : all_processes()) {
    if (members_.contains(pid)) continue;
    if (!strangers_.contains(pid) &&
        members_.contains(static_cast<pid_t>(status_of(pid, "PPid:").value_or(0)))) {
      members_[pid] = {};
    } else {
      strangers.insert(pid);
    }
  }
  strangers_ = std::move(strangers);
  std::erase_if(members_, [](const auto& entry) { return process_has_ended(entry.first); });
}

const std::filesystem::path& Attacher::folder_for(const ProcessMemory& memory) {
  const std::filesystem::path& installed =
      c_library_of(memory) == kProbesLibc ? libraries_ : other_libraries_;
  if (installed.empty()) {
    throw CallRefused(
        "it is built for another C library than lmprof's probe. For musl, `scripts/build --for "
        "musl` makes one");
  }
  return folders_.try_emplace(installed, installed).first->second.path();
}

// False if it must be tried again.
bool Attacher::enter(const ProcessMemory& memory) {
  const std::optional probe = probe_loaded_in(memory);
  if (probe && probe->version != abi::kSessionVersion)
    throw CallRefused("it still holds the probe of another version of lmprof. Use that version");
  if (probe && !probe->session_file.empty() &&
      !is_same_file(probe->session_file, session_->descriptor())) {
    throw CallRefused(
        "it keeps the memory of a recording that was apart from this one, or by another user. Give "
        "its own id to --pid, as that user");
  }
  if (has_hooks(probe)) return false;  // the last recording's are about to go
  const std::string folder = folder_for(memory);
  // A library that was never called may still be being loaded, for a recorder that has died. A
  // dlopen of its name waits for that, except under musl, which knows it only by its path.
  if (!probe || (probe->session_file.empty() && c_library_of(memory) != "musl")) {
    const std::string path = probe ? abi::kAttachLibrary : folder + "/" + abi::kAttachLibrary;
    const std::optional loaded =
        call_in(memory, find_in_c_library(memory, "dlopen"), {path, std::uint64_t{RTLD_NOW}});
    if (!loaded) return false;
    if (loaded->value == 0) {
      throw CallRefused("it could not load the probe (" + loaded->loader_error +
                        "). If it is in a container, run lmprof in there");
    }
  }
  const ProcessMemory with_probe(memory.pid());
  const std::optional ready = probe_loaded_in(with_probe);
  if (!ready) throw CallRefused("the probe was not found in it once it was loaded");
  const std::optional started = call_in(with_probe, ready->entry, {session_->locator(), folder});
  if (started && started->value == 0)
    throw CallRefused("it could not start a thread, or another lmprof was quicker");
  return started.has_value();
}

// Throws CallRefused.
Attacher::Stage Attacher::next_stage(pid_t pid, const Member& member) {
  using enum Stage;
  const auto waited = Clock::now() - member.since;
  if (member.stage == kNoEngine) {
    // A new process may be a fork that is about to become another program.
    if (waited < kSearchPeriod || !has_attachable_engine(mappings_of(pid))) return kNoEngine;
    new_processes_.push_back(pid);
    if (const std::string obstacle = obstacle_in(pid); !obstacle.empty())
      throw CallRefused("it " + obstacle);
    return kWanted;
  }
  const ProcessMemory memory(pid);
  if (!memory.is_open()) throw CallRefused(kPtraceIsForbidden);
  if (member.stage == kWanted) {
    if (enter(memory)) return kArriving;
    if (waited > kPatience)
      throw CallRefused("none of its threads came to a safe point. Try again while it works");
    return kWanted;
  }
  const std::optional probe = probe_loaded_in(memory);
  if (!probe) return kNoEngine;  // it has become another program
  if (probe->presence == abi::Presence::kFoundNoSession)
    throw CallRefused("it can't reach the recorder. If it is in a container, run lmprof in there");
  return probe->presence == abi::Presence::kArriving ? kArriving : kPresent;
}

std::chrono::milliseconds Attacher::write_round() {
  const bool searches = Clock::now() >= next_search_;
  if (searches) {
    find_members();
    next_search_ = Clock::now() + kSearchPeriod;
  }
  for (auto& [pid, member] : members_) {
    if (member.stage >= Stage::kPresent || (member.stage == Stage::kNoEngine && !searches))
      continue;
    Stage next = Stage::kRefused;
    try {
      next = next_stage(pid, member);
    } catch (const CallRefused& refusal) {
      if (mappings_of(pid).empty()) continue;  // it has ended
      const std::string text = "No phase or op could be recorded in " + name_of_process(pid) +
                               ", since " + refusal.what() + ".";
      if (first_refusal_.empty()) first_refusal_ = text;
      note(text);
    }
    if (next != member.stage) member = {next};
    has_entered_any_ |= next == Stage::kArriving;
  }
  return is_arriving() ? kPeriodWhileArriving : longest_period();
}

bool Attacher::is_arriving() const {
  return std::ranges::any_of(members_, [](const auto& entry) {
    // Python's hooks wait for the GIL, which may be held for long.
    const auto& [stage, since] = entry.second;
    return stage == Stage::kWanted ||
           (stage == Stage::kArriving && Clock::now() - since < kPatience);
  });
}

std::string Attacher::why_none_was_entered() const {
  if (!first_refusal_.empty()) return first_refusal_;
  if (is_arriving()) return "The recording ended before the probe could be loaded.";
  return "No library of " +
         engines::names_of_those(
             [](const auto& engine) { return !engine.attachable_libraries.empty(); }, "or") +
         " was found in " + name_of_process(root_) +
         " or those that it started. Start any other engine with `lmprof record --`.";
}

void Attacher::finish() {
  std::set<pid_t> entered;
  for (const auto& [pid, member] : members_) {
    if (member.stage != Stage::kArriving && member.stage != Stage::kPresent) continue;
    const std::optional probe = probe_loaded_in(ProcessMemory(pid));
    if (has_hooks(probe)) {
      entered.insert(pid);
    } else if (probe && !process_has_ended(pid)) {
      note("The recording of " + name_of_process(pid) +
           " ended early, since it closed the probe's descriptor.");
    }
  }
  struct flock lock = abi::recorders_lock();
  lock.l_type = F_UNLCK;
  fcntl(session_->descriptor(), F_SETLK, &lock);
  // A process that is stopped removes its hooks when it goes on.
  for (const auto deadline = Clock::now() + kPatience;
       !entered.empty() && Clock::now() < deadline;) {
    std::this_thread::sleep_for(kPeriodWhileArriving);
    if (session_->sockets()) session_->sockets()->answer();
    std::erase_if(entered,
                  [](pid_t pid) { return !has_hooks(probe_loaded_in(ProcessMemory(pid))); });
  }
}

}  // namespace lmprof::record
