// For `record --pid`: finds the processes that have an engine, among the one that was named and its
// descendants, and brings the probe into each. It writes only notes, about those it can't enter.
#pragma once

#include <map>
#include <set>

#include "record/attach/running_process.h"
#include "record/launch/probe_folder.h"
#include "record/session/shared_session.h"
#include "record/sources/source.h"
#include "trace/writer.h"

namespace lmprof::record {

class Attacher : public EventSource {
 public:
  // The folders are as for Injection. Takes the recorder's lock on the session, or throws Failure.
  Attacher(pid_t root, std::filesystem::path libraries, std::filesystem::path other_libraries,
           SharedSession& session, trace::Writer& writer);

  std::chrono::milliseconds write_round() override;
  std::vector<int> take_new_processes() override { return std::exchange(new_processes_, {}); }
  // Has the probes remove their hooks, and waits until they have.
  void finish() override;

  // Whether a process is still waiting for the probe.
  bool is_arriving() const;
  bool has_entered_any() const { return has_entered_any_; }
  bool was_refused() const { return !first_refusal_.empty(); }
  // The first reason why a process with an engine could not be entered, or that none was found.
  std::string why_none_was_entered() const;

 private:
  using Clock = std::chrono::steady_clock;
  enum class Stage { kNoEngine, kWanted, kArriving, kPresent, kRefused };
  struct Member {
    Stage stage = Stage::kNoEngine;
    Clock::time_point since = Clock::now();  // at that stage
  };

  void find_members();
  Stage next_stage(pid_t pid, const Member& member);
  bool enter(const ProcessMemory& memory);
  const std::filesystem::path& folder_for(const ProcessMemory& memory);
  void note(const std::string& text);

  pid_t root_;
  std::filesystem::path libraries_;
  std::filesystem::path other_libraries_;
  std::map<std::filesystem::path, ProbeFolder> folders_;
  SharedSession* session_;
  trace::Writer* writer_;
  std::map<pid_t, Member> members_;
  std::set<pid_t> strangers_;  // the machine's other processes
  std::vector<int> new_processes_;
  Clock::time_point next_search_;
  bool has_entered_any_ = false;
  std::string first_refusal_;
};

}  // namespace lmprof::record
