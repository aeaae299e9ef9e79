#include "posix/spawn.h"

#include <sys/wait.h>

#include <cstdlib>

#include "posix/descriptor.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS declares it nowhere

namespace lmprof::posix {
namespace {

std::mutex spawning;

// The words as exec takes them. The result points into `words`.
std::vector<char*> arguments_of(std::vector<std::string>& words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  return arguments;
}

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

int fork_and_exec(std::vector<std::string> words, const std::function<void(char* const*)>& exec,
                  pid_t& pid) {
  const std::vector<char*> arguments = arguments_of(words);
  // The pipe closes when exec succeeds, and carries errno when it fails.
  Pipe outcome = Pipe::open();
  pid = outcome.is_open() ? fork() : -1;
  if (pid < 0) return errno;
  int error = 0;
  if (pid == 0) {
    exec(arguments.data());
    error = errno;
    [[maybe_unused]] const ssize_t ignored = write(outcome.write_end.get(), &error, sizeof(error));
    _exit(EXIT_FAILURE);
  }
  outcome.write_end = {};
  if (read(outcome.read_end.get(), &error, sizeof(error)) > 0) waitpid(pid, nullptr, 0);
  return error;
}

int exit_code_of(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace lmprof::posix
