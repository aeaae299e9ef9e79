// A testbed is where an experiment runs: this machine, or a device. Its methods throw
// std::runtime_error.
#pragma once

#include <filesystem>
#include <set>

#include "experiment/harness/command.h"
#include "experiment/harness/progress.h"
#include "targets/device.h"

namespace lmprof::harness {

// Each file's size and modification time, by file name.
using FileVersions = std::map<std::string, std::string>;

class Testbed {
 public:
  // Without a URL, it is this machine. `command` decides which build a device needs.
  Testbed(const std::optional<std::string>& url, const Command& command, const std::string& argv0);

  const std::string& name() const { return name_; }
  // Null for this machine.
  const targets::Device* device() const { return device_ ? &*device_ : nullptr; }
  // The recorder on this machine.
  const std::filesystem::path& recorder() const { return recorder_; }

  // Returns once the hottest sensor is at or below the temperature that the conditions name.
  void cool(const Conditions& conditions, Progress& progress) const;
  // The stamps of those names that are files or programs on the testbed.
  FileVersions stamps(const std::vector<std::string>& names) const;
  // Makes a local folder available on the testbed and returns its path there. A device gets one
  // copy for each `id`.
  std::string deploy(const std::filesystem::path& folder, const std::string& id);

  struct Address {
    std::string host;
    int port = 0;
  };
  // The address at which this machine reaches a server that listens at `there` on the testbed.
  Address reach(const Address& there);

 private:
  std::string output_of(const std::string& what, const std::string& script) const;
  std::optional<double> temperature() const;

  std::string name_;
  std::optional<targets::Device> device_;
  std::filesystem::path recorder_;
  std::set<std::string> deployed_;
};

}  // namespace lmprof::harness
