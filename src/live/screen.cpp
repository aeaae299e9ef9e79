// The escape sequences that set the terminal's scrolling region and draw the panel below it.
#include "live/screen.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace lmprof::live {
namespace {

constexpr char kSaveCursor[] = "\0337";
constexpr char kRestoreCursor[] = "\0338";
constexpr char kScrollAll[] = "\x1b[r";
constexpr char kDownOrScroll[] = "\033D";
constexpr char kPlainColours[] = "\x1b[m";
constexpr char kEraseLine[] = "\x1b[2K";
constexpr char kEraseBelow[] = "\x1b[J";
constexpr char kWrapOff[] = "\x1b[?7l";
constexpr char kWrapOn[] = "\x1b[?7h";

// After a character in the last column, the cursor waits to wrap. tmux forgets that in a saved
// cursor, and the next character would overwrite the last. A space that is inserted and deleted
// again makes it wrap now, and changes nothing anywhere else.
std::string save_cursor() {
  const char* variable = std::getenv("TERM");
  const std::string_view terminal = variable != nullptr ? variable : "";
  const bool is_multiplexer = terminal.starts_with("tmux") || terminal.starts_with("screen") ||
                              std::getenv("TMUX") != nullptr;
  return std::string(is_multiplexer ? "\x1b[@ \b\x1b[P" : "") + kSaveCursor;
}

// The codes that free `rows` rows below the cursor, scrolling if need be. A resize may have moved
// the panel anywhere below the cursor, so all of that is erased.
std::string make_room(int rows) {
  std::string codes = save_cursor() + kScrollAll + kRestoreCursor;
  for (int row = 0; row < rows; ++row) codes += kDownOrScroll;
  return codes +
         fmt::format("\x1b[{}A{}\r\x1b[B{}{}", rows, kSaveCursor, kPlainColours, kEraseBelow);
}

}  // namespace

Size terminal_size() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return {size.ws_row, size.ws_col};
}

void write_to_terminal(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(STDERR_FILENO, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd terminal{STDERR_FILENO, POLLOUT, 0};
      poll(&terminal, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

void reserve_rows(int count, Size size) {
  write_to_terminal(make_room(count) +
                    fmt::format("\x1b[1;{}r{}", size.rows - count, kRestoreCursor));
}

void paint_reserved_rows(const std::vector<std::string>& lines) {
  // The rows are counted from the bottom, which is right even after a resize that lmprof has not
  // yet seen. Wrapping is off, so that a name in wide characters can't spill into the next row.
  std::string codes = save_cursor() + kPlainColours + kWrapOff + "\x1b[9999;1H";
  codes += fmt::format("\x1b[{}A", lines.size() - 1);
  for (const std::string& line : lines) codes += kEraseLine + line + "\r\x1b[B";
  write_to_terminal(codes + kWrapOn + kRestoreCursor);
}

void release_rows() { write_to_terminal(make_room(1) + kRestoreCursor); }

}  // namespace lmprof::live
