// A plain or gzipped file, read through a window that only moves forward.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace lmprof::import {

class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  // The unread bytes at hand: `least` or more, unless the file ends first. Valid until the next
  // call.
  std::string_view peek(std::size_t least) {
    if (end_ - next_ < least && !is_exhausted_) fill(least);
    return {window_.data() + next_, end_ - next_};
  }
  void skip(std::size_t bytes) { next_ += bytes; }
  // Without its ending, and valid until the next call. A very long line comes in pieces.
  std::optional<std::string_view> next_line();

  std::uint64_t offset() const { return window_offset_ + next_; }
  // Formats an offset for a message, as in "byte 12". Bytes count from 0.
  std::string describe(std::uint64_t place) const;
  // Whether the gzip stream stopped before its end.
  bool is_cut() const { return is_cut_; }

 private:
  void fill(std::size_t least);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string window_;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
  std::uint64_t window_offset_ = 0;
  std::string_view counted_in_;
  bool is_exhausted_ = false;
  bool is_cut_ = false;
};

}  // namespace lmprof::import
