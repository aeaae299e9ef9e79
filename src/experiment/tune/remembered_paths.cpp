// Keeps the file paths of recorded commands in the user's cache, in one file for each recording.
#include "experiment/tune/remembered_paths.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "posix/folders.h"
#include "trace/masks.h"

namespace lmprof::tune {
namespace {

constexpr std::size_t kMaxRemembered = 1000;

// The recording's cache file, named after its start time in ns. Empty if there is no cache.
std::filesystem::path file_of_paths(const analysis::RecordingFacts& recording) {
  const std::filesystem::path cache = posix::cache_folder();
  if (cache.empty() || !recording.start_unix_ns) return {};
  return cache / "paths" / std::to_string(*recording.start_unix_ns);
}

bool stands_for_path(const std::string& masked, const std::string& typed) {
  const std::string value = masked.starts_with('-') ? masked.substr(masked.find('=') + 1) : masked;
  return value == trace::kMaskedPath || (value != trace::kMasked && typed.ends_with("/" + value));
}

void forget_oldest(const std::filesystem::path& folder) {
  std::error_code error;
  std::set<std::filesystem::path> files(std::filesystem::directory_iterator(folder, error), {});
  for (; files.size() > kMaxRemembered; files.erase(files.begin()))
    std::filesystem::remove(*files.begin(), error);
}

}  // namespace

void remember_paths(const analysis::RecordingFacts& recording,
                    const std::vector<std::string>& typed) {
  std::vector<std::string> words = recording.command;
  if (words.size() != typed.size()) return;
  for (std::size_t place = 0; place < words.size(); ++place) {
    if (stands_for_path(words[place], typed[place])) words[place] = typed[place];
  }
  if (words == recording.command) return;
  const std::filesystem::path path = file_of_paths(recording);
  if (path.empty()) return;
  std::error_code error;
  const mode_t users_mask = umask(S_IRWXG | S_IRWXO);
  std::filesystem::create_directories(path.parent_path(), error);
  std::ofstream file(path, std::ios::binary);
  umask(users_mask);
  for (const std::string& word : words) file << word << '\0';
  forget_oldest(path.parent_path());
}

std::vector<std::string> command_with_paths(const analysis::RecordingFacts& recording) {
  std::ifstream file(file_of_paths(recording), std::ios::binary);
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words.size() == recording.command.size() ? words : recording.command;
}

}  // namespace lmprof::tune
