// Reads the profile that ONNX Runtime writes: JSON, with one event on each line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace lmprof::probe::onnxruntime {

struct ProfileEvent {
  std::int64_t begin_us;  // since the profile's start
  std::int64_t end_us;
  std::int32_t thread;
  std::string_view line;

  // The string value of that key. Empty if there is none.
  std::string_view text(std::string_view key) const;
  // The rest of the line, from the first character of that key's value.
  std::string_view from(std::string_view key) const;
};

inline constexpr std::string_view kNodeSuffix = "_kernel_time";

class ProfileFile {
 public:
  // A file that can't be read has no events.
  explicit ProfileFile(const char* path);
  ~ProfileFile();
  ProfileFile(const ProfileFile&) = delete;
  ProfileFile& operator=(const ProfileFile&) = delete;

  std::span<const ProfileEvent> runs() const { return runs_; }
  // Sorted by their ends. A node of a subgraph comes before the node that runs the subgraph.
  std::span<const ProfileEvent> nodes() const { return nodes_; }

 private:
  void read_events();

  std::string_view text_;
  ProfileEvent* storage_ = nullptr;
  std::span<ProfileEvent> nodes_;
  std::span<ProfileEvent> runs_;
};

// When the first node of a run ended its own work. Once a run was profiled, the thread pool keeps
// notes on every later one, and the next profiled node's time includes writing them all out. Such a
// node counts as it did when it last had no backlog, as far as the backlog can explain the rest.
// If its output then had another size, that time is scaled by the size.
std::int64_t end_without_backlog(const ProfileEvent& first_node);

// Parses the number at the start of `text`, and removes its digits from `text`.
std::int64_t take_number(std::string_view& text);

}  // namespace lmprof::probe::onnxruntime
