// Reads this process's own command line, for settings that show in an engine's flags but not in its
// calls.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace lmprof::probe {

class CommandLine {
 public:
  // Empty if it can't be read. May change errno.
  CommandLine() {
    const int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    size_ = static_cast<std::size_t>(std::max<ssize_t>(0, read(file, text_.data(), kMax)));
    close(file);
  }

  // All the words, each followed by a zero byte.
  std::string_view words() const { return {text_.data(), size_}; }

  // The word after `word`. Empty if `word` is the last, and null if it is not there.
  const char* after(std::string_view word) const {
    for (std::size_t place = 0; place < size_;) {
      const std::string_view found = &text_[place];
      place += found.size() + 1;
      if (found == word) return &text_[place];
    }
    return nullptr;
  }

 private:
  static constexpr std::size_t kMax = 8192;
  std::array<char, kMax + 2> text_{};
  std::size_t size_ = 0;
};

}  // namespace lmprof::probe
