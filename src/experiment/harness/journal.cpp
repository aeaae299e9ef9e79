// Keeps an experiment's journal as a locked, append-only JSON Lines file, synced after each entry.
#include "experiment/harness/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <utility>

#include "report/json_values.h"
#include "report/wording.h"
#include "trace/performance_variables.h"

namespace lmprof::harness {
namespace {

namespace fs = std::filesystem;
using report::Json;

constexpr char kFile[] = "journal.jsonl";
constexpr int kFormat = 1;

[[noreturn]] void refuse(const fs::path& path, const std::string& cause) {
  throw std::runtime_error("can't write " + path.string() + ": " + cause +
                           ". Free some space, or choose another folder with --state.");
}

// The journal's first line. Commands inherit lmprof's environment, so the variables that affect
// speed are part of the identity.
Json heading_for(std::string identity) {
  const auto add = [&](const char* name) {
    if (const char* value = std::getenv(name)) identity += fmt::format("\n{}={}", name, value);
  };
  for (const char* name : trace::kPerformanceVariables) add(name);
  for (const char* name : {"LD_PRELOAD", "LD_LIBRARY_PATH"}) add(name);
  return {{"format", kFormat}, {"identity", digest_of(identity)}};
}

bool has_heading(const fs::path& folder, const Json& heading) {
  std::string line;
  std::getline(std::ifstream(folder / kFile), line);
  return Json::parse(line, nullptr, false) == heading;
}

void append(int file, const fs::path& folder, const Json& line) {
  const std::string text = report::text_of(line, -1);
  errno = ENOSPC;  // the cause to report for a short write
  if (write(file, text.data(), text.size()) != std::ssize(text) || fsync(file) != 0)
    refuse(folder / kFile, std::strerror(errno));
}

}  // namespace

bool make_private_folder(const fs::path& path) {
  if (mkdir(path.c_str(), 0700) == 0) return true;
  if (errno != EEXIST) refuse(path, std::strerror(errno));
  return false;
}

void sync_to_disk(const fs::path& path) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return;
  fsync(file);
  ::close(file);
}

Journal::Journal(const StateOptions& state, const std::string& name, const std::string& identity,
                 std::function<FileVersions()> stamp_inputs, Progress& progress)
    : stamp_inputs_(std::move(stamp_inputs)) {
  const Json heading = heading_for(identity);
  const auto numbered = [&](int number) {
    return state.folder / fmt::format("{}-{}", name, number);
  };
  int last = 0;
  int latest_alike = 0;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(state.folder, error)) {
    const std::string other = entry.path().filename();
    const int number = std::atoi(other.substr(other.rfind('-') + 1).c_str());
    if (other != numbered(number).filename()) continue;
    last = std::max(last, number);
    if (has_heading(entry.path(), heading)) latest_alike = std::max(latest_alike, number);
  }
  if (latest_alike > 0 && !state.is_fresh) {
    folder_ = numbered(latest_alike);
    open();
    if (can_go_on(progress)) return;
    ::close(std::exchange(file_, -1));
    entries_.clear();
  }

  if (fs::create_directories(state.folder, error))
    fs::permissions(state.folder, fs::perms::owner_all, error);
  if (error) refuse(numbered(last + 1), error.message());
  do {
    folder_ = numbered(++last);
  } while (!make_private_folder(folder_));
  open();
  append(file_, folder_, heading);
  add(kInputs, stamp_inputs_());
  sync_to_disk(state.folder);
}

Journal::~Journal() { ::close(file_); }

void Journal::open() {
  const fs::path path = folder_ / kFile;
  file_ = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file_ < 0) refuse(path, std::strerror(errno));
  if (flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw std::runtime_error("the same experiment is already running, in " + folder_.string() +
                             ". Wait for it, or stop it.");
  }
  std::ifstream lines(path);
  for (std::string line; std::getline(lines, line);) {
    // A power cut may leave a part of a line, which the next must not be joined to.
    if (lines.eof() && write(file_, "\n", 1) != 1) refuse(path, std::strerror(errno));
    try {
      const Json parsed = Json::parse(line);
      entries_[parsed.at("key")] = parsed.at("entry").get<Entry>();
    } catch (const Json::exception&) {
      continue;  // the heading, or a partial line
    }
  }
}

bool Journal::can_go_on(Progress& progress) const {
  if (entries_.contains(kClosed) || !entries_.contains(kInputs)) return false;
  FileVersions now = stamp_inputs_();
  for (const auto& [name, stamp] : entries_.at(kInputs)) {
    if (now[name] == stamp) continue;
    progress.say(fmt::format("Starting anew, since {} has changed.", name));
    return false;
  }
  if (entries_.size() > 1) {
    progress.say(fmt::format("Going on from what is finished in {}. --fresh starts anew.",
                             folder_.string()));
  }
  return true;
}

std::optional<Journal::Entry> Journal::find(const std::string& key) const {
  const std::lock_guard guard(lock_);
  const auto found = entries_.find(key);
  return found != entries_.end() ? std::optional(found->second) : std::nullopt;
}

void Journal::add(const std::string& key, const Entry& entry) {
  for (const fs::path& path : {files(key).trace(), files(key).log(), files(key).stem.parent_path()})
    sync_to_disk(path);
  const std::lock_guard guard(lock_);
  append(file_, folder_, {{"key", key}, {"entry", entry}});
  entries_[key] = entry;
}

void Journal::forget_outputs() {
  FileVersions now = stamp_inputs_();
  Entry inputs = find(kInputs).value_or(Entry());
  if (std::erase_if(inputs, [&](const auto& input) { return now[input.first] != input.second; }) >
      0)
    add(kInputs, inputs);
}

FileVersions stamps_of(const std::vector<const Testbed*>& testbeds,
                       const std::vector<Command>& commands) {
  std::set<std::string> names;
  for (const Command& command : commands) {
    for (std::string& name : command.possible_files()) names.insert(std::move(name));
  }
  FileVersions all;
  for (const Testbed* testbed : testbeds) {
    for (const auto& [name, stamp] : testbed->stamps({names.begin(), names.end()}))
      all[name] += stamp;
  }
  return all;
}

}  // namespace lmprof::harness
