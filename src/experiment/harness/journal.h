// What an experiment has finished, kept in a folder so that the same command can go on from there.
// docs/tasks/experiments.md has the format. Any thread may call it.
#pragma once

#include <functional>
#include <mutex>

#include "experiment/harness/recording.h"

namespace lmprof::harness {

struct StateOptions {
  std::filesystem::path folder = "lmprof-runs";
  bool is_fresh = false;  // never go on from an earlier start
};

class Journal {
 public:
  using Entry = std::map<std::string, std::string>;

  // Goes on in the latest folder NAME-N with the same `identity`, unless that one is closed or a
  // file that it ran with has changed. Otherwise it makes the next. Throws std::runtime_error.
  Journal(const StateOptions& state, const std::string& name, const std::string& identity,
          std::function<Stamps()> stamp_inputs, Progress& progress);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  const std::filesystem::path& folder() const { return folder_; }
  RunFiles files(const std::string& key) const { return {folder_ / key}; }

  std::optional<Entry> find(const std::string& key) const;
  // When this returns, the entry and the files of that key are on the disk.
  void add(const std::string& key, const Entry& entry);
  // Call it after a run. A file that the command itself changes is no input.
  void forget_outputs();
  // The next start begins anew.
  void close() { add(kClosed, {}); }

 private:
  static constexpr char kClosed[] = "closed";
  static constexpr char kInputs[] = "inputs";

  void open();
  bool can_go_on(Progress& progress) const;

  std::filesystem::path folder_;
  std::function<Stamps()> stamp_inputs_;
  mutable std::mutex lock_;
  std::map<std::string, Entry> entries_;
  int file_ = -1;
};

// Of all the commands' files, on all the testbeds.
Stamps stamps_of(const std::vector<const Testbed*>& testbeds, const std::vector<Command>& commands);

// Logs hold prompts and answers, and builds are run. False if it is there already. Throws
// std::runtime_error.
bool make_private_folder(const std::filesystem::path& path);

// Waits until a file or a folder's list is on the disk. One that is missing is no error.
void sync_to_disk(const std::filesystem::path& path);

}  // namespace lmprof::harness
