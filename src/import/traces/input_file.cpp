// Reads another tool's trace through zlib, handles byte order marks, and limits gzip's expansion.
#include "import/traces/input_file.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "import/errors.h"
#include "import/text_file.h"
#include "trace/limits.h"

namespace lmprof::import {

InputFile::InputFile(const std::filesystem::path& path)
    : file_(gzopen(path.c_str(), "rb"), gzclose) {
  if (!file_) refuse("{}. Check its permissions.", std::strerror(errno));
  const bool is_plain = gzdirect(file_.get()) != 0;
  if (!is_plain) counted_in_ = " of the unpacked text";
  const std::string_view start = peek(3);
  if (start.starts_with("\xef\xbb\xbf")) {
    skip(3);
  } else if (is_plain && (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))) {
    // PowerShell's `>` writes UTF-16.
    window_ = read_text_file(path);
    end_ = window_.size();
    is_exhausted_ = true;
    counted_in_ = " of the text as UTF-8";
  }
}

std::optional<std::string_view> InputFile::next_line() {
  constexpr std::size_t kLongestLine = 1 << 14;
  const std::string_view rest = peek(kLongestLine);
  if (rest.empty()) return std::nullopt;
  const auto ends_line = [](char byte) { return byte == '\n' || byte == '\r'; };
  const std::string_view line{rest.begin(), std::ranges::find_if(rest, ends_line)};
  skip(std::min(line.size() + 1, rest.size()));
  return line;
}

std::string InputFile::describe(std::uint64_t place) const {
  return "byte " + std::to_string(place) + std::string(counted_in_);
}

void InputFile::fill(std::size_t least) {
  constexpr std::size_t kSmallestWindow = 1 << 16;
  std::memmove(window_.data(), window_.data() + next_, end_ - next_);
  window_offset_ += next_;
  end_ -= next_;
  next_ = 0;
  window_.resize(std::max({window_.size(), least, kSmallestWindow}));

  const std::size_t wanted = window_.size() - end_;
  const int got = gzread(file_.get(), window_.data() + end_, static_cast<unsigned>(wanted));
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (got < 0) {
    const std::string cause = error == Z_ERRNO ? std::strerror(errno) : "its gzip data is damaged";
    refuse("{}, before byte {}. Copy the file again.", cause, gzoffset(file_.get()));
  }
  end_ += static_cast<std::size_t>(got);
  const auto packed = static_cast<std::uint64_t>(gzoffset(file_.get()));
  const std::uint64_t unpacked = window_offset_ + end_;
  if (unpacked > trace::kGzipAllowanceBytes && unpacked > packed * trace::kMaxExpansion) {
    refuse_past_limit("the unpacked text", trace::kMaxExpansion, "times its packed size",
                      "If you trust the file, unpack it with gunzip first.");
  }
  is_exhausted_ = static_cast<std::size_t>(got) < wanted;
  is_cut_ = error == Z_BUF_ERROR;
}

}  // namespace lmprof::import
