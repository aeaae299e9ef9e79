// Finds the chunks of records in an .lmtrace file that may be truncated, damaged or still growing.
#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "trace/chunk.h"

namespace lmprof::trace {

class ChunkReader {
 public:
  // Throws TraceError if the file can't be read, is no trace, or is of a newer format.
  explicit ChunkReader(const std::filesystem::path& path);

  // The next payload, unpacked. No value after the last whole chunk.
  std::optional<std::string> next();
  // Whenever the recording has replaced its file, reading then goes on in the new one.
  void follow_replacements() { follows_replacements_ = true; }

  // `next` then gives only the chunks at these offsets, which `last_offset` gave for the same file.
  void read_only(std::vector<std::uint64_t> offsets) {
    wanted_.emplace(offsets.rbegin(), offsets.rend());
  }
  // Of the chunk that `next` gave last.
  std::uint64_t last_offset() const { return last_offset_; }

  std::uint64_t damaged_bytes() const { return damaged_bytes_; }
  std::uint64_t read_unwritten_events();

  // Throws TraceError to say that `what` ("a name") exceeds `limit`, counted in `unit` ("bytes").
  [[noreturn]] void refuse(std::string_view what, std::size_t limit, std::string_view unit) const;

 private:
  std::optional<std::string> next_in_file();
  bool move_to_replacement();
  std::string read_at(std::uint64_t offset, std::size_t bytes);
  void check_limits(const ChunkHeader& header) const;
  void skip_damage(std::uint64_t bytes);
  void skip_to_next_header();
  void skip_bad_chunk(std::uint64_t bytes);

  std::string name_;
  std::ifstream file_;
  bool follows_replacements_ = false;
  std::uint64_t header_bytes_ = 0;
  std::uint64_t dropped_bytes_ = 0;  // as in Replacement
  std::uint64_t offset_ = 0;
  std::uint64_t last_offset_ = 0;
  std::optional<std::vector<std::uint64_t>> wanted_;  // the next one is last
  std::uint64_t bad_chunk_end_ = 0;
  std::uint64_t damaged_bytes_ = 0;
};

}  // namespace lmprof::trace
