// Opens the pseudo-terminal that the command prints to, and relays its output to the real terminal.
#include "live/pseudo_terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <csignal>
#include <cstdlib>

#include "live/whole_sequences.h"

namespace lmprof::live {
namespace {

constexpr char kFailure[] = "--live can't open a pseudo-terminal. Mount /dev/pts, or leave it out";

using Buffer = std::array<char, 1 << 14>;

bool is_the_terminal(int stream) {
  struct stat own {};
  struct stat errors {};
  return isatty(stream) != 0 && fstat(stream, &own) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
         own.st_rdev == errors.st_rdev;
}

void pass_on_until_closed(int master) {
  Buffer buffer;
  for (pollfd source{master, POLLIN, 0};; poll(&source, 1, -1)) {
    const ssize_t count = read(master, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) return;
    if (count > 0) write_to_terminal({buffer.data(), static_cast<std::size_t>(count)});
  }
}

}  // namespace

PseudoTerminal::PseudoTerminal() : master_(posix_openpt(O_RDWR | O_NOCTTY), kFailure) {
  const bool is_ready = grantpt(master_.get()) == 0 && unlockpt(master_.get()) == 0;
  const char* name = is_ready ? ptsname(master_.get()) : nullptr;
  slave_ = posix::Descriptor(name != nullptr ? open(name, O_RDWR | O_NOCTTY) : -1, kFailure);
  fcntl(master_.get(), F_SETFL, O_NONBLOCK);
  // No output processing here: the real terminal turns LF into CR LF itself, if it is set to.
  termios settings{};
  tcgetattr(STDERR_FILENO, &settings);
  settings.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  tcsetattr(slave_.get(), TCSANOW, &settings);
  resize(terminal_size());
  start_relay_process();
}

// Forks a process that passes the output on once lmprof has ended or was killed, so that processes
// which outlive lmprof can still print.
void PseudoTerminal::start_relay_process() {
  const pid_t pid = fork();
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "can't start a process");
  if (pid > 0) {
    to_successor_.theirs = {};
    return;
  }
  setsid();  // out of reach of the job's signals
  slave_ = {};
  to_successor_.ours = {};
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  if (!posix::await_byte(to_successor_.theirs.get())) release_rows();
  pass_on_until_closed(master_.get());
  _exit(0);
}

PseudoTerminal::~PseudoTerminal() {
  pass_on();
  write_to_terminal(unfinished_);
  posix::send_byte(to_successor_.ours.get());
}

void PseudoTerminal::attach() const {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (is_the_terminal(stream)) dup2(slave_.get(), stream);
  }
}

bool PseudoTerminal::resize(Size size) const {
  winsize window{};
  ioctl(slave_.get(), TIOCGWINSZ, &window);
  if (size == Size{window.ws_row, window.ws_col}) return false;
  window = {static_cast<unsigned short>(size.rows), static_cast<unsigned short>(size.columns)};
  return ioctl(slave_.get(), TIOCSWINSZ, &window) == 0;
}

void PseudoTerminal::pass_on() {
  // This is more than a pseudo-terminal holds. Without a limit, a command that prints without pause
  // would keep the panel from being painted.
  constexpr std::size_t kMaxBytes = 1 << 17;
  Buffer buffer;
  for (std::size_t taken = 0; taken < kMaxBytes;) {
    const ssize_t count = read(master_.get(), buffer.data(), buffer.size());
    if (count <= 0) return;
    taken += static_cast<std::size_t>(count);
    unfinished_.append(buffer.data(), static_cast<std::size_t>(count));
    const std::size_t whole =
        unfinished_.size() < kMaxBytes ? whole_length(unfinished_) : unfinished_.size();
    write_to_terminal(std::string_view(unfinished_).substr(0, whole));
    unfinished_.erase(0, whole);
  }
}

}  // namespace lmprof::live
