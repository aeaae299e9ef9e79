#include "posix/spawn.h"

#include <sys/wait.h>

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS declares it nowhere

namespace lmprof::posix {
namespace {

std::mutex spawning;

}  // namespace

Spawner::Spawner() : one_at_a_time_(spawning) {
  posix_spawn_file_actions_init(&files_);
  posix_spawnattr_init(&attributes_);
}

Spawner::~Spawner() {
  posix_spawnattr_destroy(&attributes_);
  posix_spawn_file_actions_destroy(&files_);
}

void Spawner::connect(int stream, int descriptor) {
  posix_spawn_file_actions_adddup2(&files_, descriptor, stream);
}

void Spawner::open(int stream, const std::filesystem::path& path, int flags) {
  posix_spawn_file_actions_addopen(&files_, stream, path.c_str(), flags, 0600);
}

int Spawner::start(std::vector<std::string> words, pid_t& pid) {
  const std::vector<char*> arguments = arguments_of(words);
  return posix_spawnp(&pid, arguments[0], &files_, &attributes_, arguments.data(), environ);
}

std::vector<char*> arguments_of(std::vector<std::string>& words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  return arguments;
}

int exit_code_of(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace lmprof::posix
