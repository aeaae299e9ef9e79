// Maps ONNX Runtime's JSON profile into memory, and scans it line by line for runs and nodes.
#include "probe/engines/onnxruntime/profile_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <tuple>

#include "probe/runtime/hash.h"

namespace lmprof::probe::onnxruntime {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line(text.data(), std::min(text.find('\n'), text.size()));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::int64_t number_in(const ProfileEvent& event, std::string_view key) {
  std::string_view value = event.from(key);
  return take_number(value);
}

// Remembers a time for each of a few hashes, without a lock.
class UsualTimes {
 public:
  void set(std::uint64_t hash, float us) {
    entries_[hash % entries_.size()] = hash >> 32 << 32 | std::bit_cast<std::uint32_t>(us);
  }
  std::optional<float> find(std::uint64_t hash) const {
    const std::uint64_t entry = entries_[hash % entries_.size()];
    if (entry >> 32 != hash >> 32) return std::nullopt;
    return std::bit_cast<float>(static_cast<std::uint32_t>(entry));
  }

 private:
  std::array<std::atomic<std::uint64_t>, 64> entries_{};
};

}  // namespace

std::int64_t take_number(std::string_view& text) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 48;
  std::int64_t number = 0;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1))
    number = std::min(number * 10 + (text[0] - '0'), kLargest);
  return number;
}

std::string_view ProfileEvent::from(std::string_view key) const {
  std::string_view rest = line;
  while (const auto* found =
             static_cast<const char*>(memmem(rest.data(), rest.size(), key.data(), key.size()))) {
    rest.remove_prefix(static_cast<std::size_t>(found - rest.data()) + key.size());
    if (found == line.data() || found[-1] != '"' || !rest.starts_with('"')) continue;
    rest.remove_prefix(1);
    while (rest.starts_with(' ')) rest.remove_prefix(1);
    if (!rest.starts_with(':')) continue;
    rest.remove_prefix(1);
    while (rest.starts_with(' ')) rest.remove_prefix(1);
    return rest;
  }
  return {};
}

std::string_view ProfileEvent::text(std::string_view key) const {
  std::string_view value = from(key);
  if (!value.starts_with('"')) return {};
  value.remove_prefix(1);
  // A name may hold quotes, which older releases don't escape.
  for (std::size_t end = value.find('"'); end < value.size() - 1; end = value.find('"', end + 1)) {
    if (value[end + 1] == ',' || value[end + 1] == '}') return {value.data(), end};
  }
  return {};
}

std::int64_t end_without_backlog(const ProfileEvent& first_node) {
  constexpr std::size_t kLongestOwnNotes = 256;
  constexpr std::int64_t kFewestBytesAUs = 30;  // a desktop writes five times as many
  static constinit UsualTimes by_size;
  static constinit UsualTimes of_each_byte;
  const std::uint64_t name = hash_text(first_node.text("name"));
  std::string_view size_text = first_node.text("output_size");
  const auto size = static_cast<std::uint64_t>(std::max<std::int64_t>(1, take_number(size_text)));
  const auto us = static_cast<float>(first_node.end_us - first_node.begin_us);
  const std::string_view notes = first_node.from("block_size");
  const std::size_t bytes = std::min(notes.find(']'), notes.size());
  if (bytes <= kLongestOwnNotes) {
    by_size.set(mix(name, size), us);
    of_each_byte.set(name, us / static_cast<float>(size));
    return first_node.end_us;
  }
  const float usual_us =
      by_size.find(mix(name, size))
          .value_or(of_each_byte.find(name).value_or(us) * static_cast<float>(size));
  return std::max(first_node.begin_us + static_cast<std::int64_t>(std::min(usual_us, us)),
                  first_node.end_us - static_cast<std::int64_t>(bytes) / kFewestBytesAUs);
}

ProfileFile::ProfileFile(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  struct stat status {};
  const auto bytes = static_cast<std::size_t>(fstat(file, &status) == 0 ? status.st_size : 0);
  void* text = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
  close(file);
  if (text == MAP_FAILED) return;
  text_ = {static_cast<const char*>(text), bytes};
  read_events();
}

ProfileFile::~ProfileFile() {
  if (!text_.empty()) munmap(const_cast<char*>(text_.data()), text_.size());
  std::free(storage_);
}

// Nodes fill the storage from its start, and runs from its end.
void ProfileFile::read_events() {
  std::size_t lines = 1;
  for (std::string_view rest = text_; !rest.empty(); take_line(rest)) ++lines;
  storage_ = static_cast<ProfileEvent*>(std::malloc(lines * sizeof(ProfileEvent)));
  if (storage_ == nullptr) return;
  std::size_t nodes = 0;
  std::size_t first_run = lines;
  for (std::string_view rest = text_; !rest.empty();) {
    ProfileEvent event{.line = take_line(rest)};
    const std::string_view name = event.text("name");
    if (name != "model_run" && !name.ends_with(kNodeSuffix)) continue;
    event.begin_us = number_in(event, "ts");
    event.end_us = event.begin_us + number_in(event, "dur");
    event.thread = static_cast<std::int32_t>(number_in(event, "tid"));
    storage_[name == "model_run" ? --first_run : nodes++] = event;
  }
  nodes_ = {storage_, nodes};
  runs_ = {storage_ + first_run, lines - first_run};
  std::sort(nodes_.begin(), nodes_.end(), [](const ProfileEvent& left, const ProfileEvent& right) {
    return std::tie(left.end_us, right.begin_us) < std::tie(right.end_us, left.begin_us);
  });
}

}  // namespace lmprof::probe::onnxruntime
