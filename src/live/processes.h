// Tells which of a trace's processes are still alive, since a trace doesn't say when one ends.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

namespace lmprof::live {

class Processes {
 public:
  // For a device's trace, `list` is the file that targets::MirrorFiles::processes describes. With
  // an empty path, the processes are this machine's.
  explicit Processes(std::filesystem::path list) : list_(std::move(list)) {}

  bool are_on_device() const { return !list_.empty(); }
  // Reads the device's latest list.
  void update();
  bool is_alive(std::int32_t pid);

 private:
  std::filesystem::path list_;
  std::uint64_t list_number_ = 0;
  std::set<std::int32_t> listed_;
  // The number of the list in which each process was first looked for in vain.
  std::map<std::int32_t, std::uint64_t> missed_since_;
};

}  // namespace lmprof::live
