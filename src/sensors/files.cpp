// Reads and parses the small text files of /sys and /proc, and lists their folders.
#include "sensors/files.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "sensors/sensor.h"

namespace lmprof::sensors {
namespace {

std::optional<double> leading_number(const char* text) {
  char* end = nullptr;
  const double number = std::strtod(text, &end);
  return end != text ? std::optional(number) : std::nullopt;
}

// Gives 0, or else errno.
int read_into(const Path& file, std::string& text) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  std::array<char, 4096> buffer;
  ssize_t count = 0;
  while ((count = read(descriptor, buffer.data(), buffer.size())) > 0)
    text.append(buffer.data(), count);
  const int error = count < 0 ? errno : 0;
  close(descriptor);
  text.erase(text.find_last_not_of(std::string_view(" \t\r\n\0", 5)) + 1);
  return error;
}

}  // namespace

std::string read_text(const Path& file) {
  std::string text;
  if (const int error = read_into(file, text); error != 0) throw Unreadable(std::strerror(error));
  return text;
}

double read_number(const Path& file) {
  const std::optional<double> number = leading_number(read_text(file).c_str());
  if (!number) throw Unreadable("it holds no number");
  return *number;
}

std::string text_or_empty(const Path& file) {
  std::string text;
  return read_into(file, text) == 0 ? text : "";
}

std::optional<double> number_in(const Path& file) {
  return leading_number(text_or_empty(file).c_str());
}

std::optional<double> field_of(std::string_view text, std::string_view key) {
  for (std::size_t place = text.find(key); place != std::string_view::npos;
       place = text.find(key, place + 1)) {
    if (place == 0 || text[place - 1] == '\n')
      return leading_number(std::string(text.substr(place + key.size(), 40)).c_str());
  }
  return std::nullopt;
}

bool proc_shows_own_namespace() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self", error) == std::to_string(getpid());
}

// The C libraries' functions for this may call access or faccessat2. Android kills an app's process
// for either, and old container runtimes refuse the second.
bool is_present(const Path& path) {
  return syscall(SYS_faccessat, AT_FDCWD, path.c_str(), F_OK) == 0;
}

bool can_read(const Path& file) {
  // The file is really opened, because access() doesn't tell whether SELinux will allow that.
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  return descriptor >= 0 && close(descriptor) == 0;
}

std::vector<Path> entries(const Path& folder, std::string_view start) {
  std::vector<Path> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().native().starts_with(start)) found.push_back(entry->path());
  }
  std::sort(found.begin(), found.end(), [](const Path& left, const Path& right) {
    return left.native().size() != right.native().size()
               ? left.native().size() < right.native().size()
               : left < right;
  });
  return found;
}

std::vector<int> parse_cpu_list(const std::string& text) {
  constexpr long kMaxCpus = 1 << 16;
  std::vector<int> cpus;
  for (const char* next = text.c_str(); *next >= '0' && *next <= '9';) {
    char* end = nullptr;
    const long first = std::strtol(next, &end, 10);
    const long last = *end == '-' ? std::strtol(end + 1, &end, 10) : first;
    for (long cpu = first; cpu <= std::min(last, kMaxCpus); ++cpu)
      cpus.push_back(static_cast<int>(cpu));
    next = *end != '\0' ? end + 1 : end;
  }
  return cpus;
}

std::string format_cpu_list(const std::vector<int>& cpus) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    text += (first > 0 ? "," : "") + std::to_string(cpus[first]);
    if (last > first) text += "-" + std::to_string(cpus[last]);
  }
  return text;
}

}  // namespace lmprof::sensors
