// A journal of the steps that an experiment has finished, kept in a folder so that the same command
// can resume. docs/tasks/experiments.md has the format. Any thread may call it.
#pragma once

#include <functional>
#include <mutex>

#include "experiment/harness/recording.h"

namespace lmprof::harness {

struct StateOptions {
  std::filesystem::path folder = "lmprof-runs";
  bool is_fresh = false;  // never resume an earlier experiment
};

class Journal {
 public:
  using Entry = std::map<std::string, std::string>;

  // Resumes in the latest folder NAME-N with the same `identity`, unless that journal is closed or
  // one of its input files has changed. Otherwise creates the next folder. Throws
  // std::runtime_error.
  Journal(const StateOptions& state, const std::string& name, const std::string& identity,
          std::function<FileVersions()> stamp_inputs, Progress& progress);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  const std::filesystem::path& folder() const { return folder_; }
  RunFiles files(const std::string& key) const { return {folder_ / key}; }

  std::optional<Entry> find(const std::string& key) const;
  // When this returns, the entry and the files of that key are on the disk.
  void add(const std::string& key, const Entry& entry);
  // Call this after a run. It stops treating the files that the command itself changed as inputs.
  void forget_outputs();
  // Marks the journal as closed, so that it is never resumed.
  void close() { add(kClosed, {}); }

 private:
  static constexpr char kClosed[] = "closed";
  static constexpr char kInputs[] = "inputs";

  void open();
  bool can_go_on(Progress& progress) const;

  std::filesystem::path folder_;
  std::function<FileVersions()> stamp_inputs_;
  mutable std::mutex lock_;
  std::map<std::string, Entry> entries_;
  int file_ = -1;
};

// The stamps (size and modification time) of all the commands' files, on all the testbeds.
FileVersions stamps_of(const std::vector<const Testbed*>& testbeds,
                       const std::vector<Command>& commands);

// Creates a folder for its owner alone, since logs hold prompts and answers, and builds get
// executed. Returns false if it already exists. Throws std::runtime_error.
bool make_private_folder(const std::filesystem::path& path);

// Calls fsync on a file or a folder. A missing path is no error.
void sync_to_disk(const std::filesystem::path& path);

}  // namespace lmprof::harness
