// Writes a trace as self-contained chunks: each repeats the definitions and clock snapshots that
// its events need, so losing one chunk loses nothing else.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "trace/chunk.h"
#include "trace/written_definitions.h"

namespace lmprof::trace {

class Writer {
 public:
  // Writes the header to an empty file, or throws std::system_error. The caller closes the file.
  explicit Writer(int file, Codec codec = Codec::kZstd);

  // Continues in another empty file, in which the ids so far stay valid. Call it after `flush`.
  void start_file(int file);
  // Call this before closing the file. Chunks are dropped until the next `start_file`.
  void end_file() { file_ = -1; }

  // Equal values get equal ids. A text is cut at kMaxNameBytes.
  StringId intern(std::string_view text);
  TrackId intern(const Track& track);
  KernelId intern(const Kernel& kernel);
  GraphId intern(const Graph& graph);
  const WrittenDefinitions& definitions() const { return definitions_; }
  // Ends the chunk, and frees every graph and every kernel not in `kernels`. The freed ids must not
  // be used again: interning the same values gives new ids.
  void keep_only(std::vector<KernelId> kernels);

  void write(const Event& event);

  // Ends the chunk. If the disk refuses it, or it is past kMaxChunkBytes, its events are counted in
  // the file's header and dropped, except the few that describe the recording, which wait for the
  // next chunk.
  void flush();

  std::uint64_t unwritten_events() const { return unwritten_events_; }
  // The errno of the last write that failed, or 0.
  int write_error() const { return write_error_; }

 private:
  template <DefinitionId Id>
  void define_in_chunk(Id id);
  void append_record(std::uint32_t record, const std::string& payload);
  void append(const Event& event);
  void repeat_snapshots(ClockId clock);
  bool write_at(std::string_view bytes, std::uint64_t offset);

  int file_ = -1;
  Codec codec_;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t unwritten_events_ = 0;
  int write_error_ = 0;

  WrittenDefinitions definitions_;
  std::array<std::vector<bool>, kDefinitionKinds> in_chunk_;   // by definitions_.place_of
  std::array<std::int64_t, kDefinitionKinds> last_defined_{};  // in this chunk
  std::int32_t last_layer_ = 0;

  std::string chunk_;
  std::uint64_t chunk_events_ = 0;
  std::vector<Event> must_survive_;
  std::map<ClockId, std::vector<ClockSnapshot>> last_snapshots_;
  std::set<ClockId> clocks_in_chunk_;
};

}  // namespace lmprof::trace
