// Copies the command's output and errors from pipes to the recorder's streams, a thread for each.
#include "record/launch/output_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "record/common/failure.h"

namespace lmprof::record {
namespace {

// Gives the number of bytes that it took from the pipe.
int pass_on_some(int pipe, int stream) {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = std::max<ssize_t>(read(pipe, buffer.data(), buffer.size()), 0);
  for (ssize_t done = 0; done < count;) {
    const ssize_t written = write(stream, buffer.data() + done, count - done);
    if (written <= 0) break;
    done += written;
  }
  return static_cast<int>(count);
}

void pass_on_until_stopped(int pipe, int stream, int stop) {
  std::array<pollfd, 2> sources = {{{pipe, POLLIN}, {stop, POLLIN}}};
  while (sources[1].revents == 0) {
    if (poll(sources.data(), sources.size(), -1) > 0 && sources[0].revents != 0)
      pass_on_some(pipe, stream);
  }
  // Passes on only what is in the pipe now, since a process that was left behind may write without
  // end.
  int left = 0;
  ioctl(pipe, FIONREAD, &left);
  while (left > 0) left -= std::max(pass_on_some(pipe, stream), 1);
}

// If a process still holds the pipe, starts a `cat` that reads and discards its output. Without a
// reader, that process would die of SIGPIPE.
void discard_the_rest(int pipe) {
  pollfd source{pipe, POLLIN, 0};
  const bool has_writers = poll(&source, 1, 0) == 0 || (source.revents & POLLHUP) == 0;
  if (!has_writers || fork() != 0) return;
  const int nothing = open("/dev/null", O_WRONLY);
  dup2(pipe, STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
  dup2(nothing, STDERR_FILENO);
  execlp("cat", "cat", nullptr);
  _exit(kNotFound);
}

posix::Pipe open_pipe() {
  posix::Pipe pipe = posix::Pipe::open();
  if (!pipe.is_open()) throw Failure(std::string("can't make a pipe: ") + std::strerror(errno));
  return pipe;
}

}  // namespace

OutputRelay::OutputRelay(bool is_needed) {
  if (!is_needed) return;
  stop_ = open_pipe();
  streams_ = {open_pipe(), open_pipe()};
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    threads_.emplace_back(pass_on_until_stopped, streams_[stream - 1].read_end.get(), stream,
                          stop_.read_end.get());
}

OutputRelay::~OutputRelay() {
  if (threads_.empty()) return;
  stop_.write_end = {};
  for (std::thread& thread : threads_) thread.join();
  for (posix::Pipe& stream : streams_) {
    stream.write_end = {};
    discard_the_rest(stream.read_end.get());
  }
}

void OutputRelay::attach() const {
  if (threads_.empty()) return;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    dup2(streams_[stream - 1].write_end.get(), stream);
}

}  // namespace lmprof::record
