// Writes a trace's events to its file, as chunks that can each be read alone.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "trace/chunk.h"
#include "trace/chunk_encoder.h"

namespace lmprof::trace {

class Writer {
 public:
  // Follows what is written.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void hear(const Event& event) = 0;
    // Definitions are about to be forgotten, so a ChunkEncoder of its own must end its chunk.
    virtual void end_chunk() = 0;
  };

  // Writes the header to an empty file, or throws std::system_error. The caller closes the file.
  explicit Writer(int file, Codec codec = Codec::kZstdOfDifferences);

  // Continues in another empty file, in which the ids so far stay valid. Call it after `flush`.
  void start_file(int file);
  // Call this before closing the file. Chunks are dropped until the next `start_file`.
  void end_file() { file_ = -1; }

  // Equal values get equal ids. A text is cut at kMaxNameBytes.
  StringId intern(std::string_view text);
  // For a name that only a track has, such as "thread 12". It is freed with the track.
  StringId intern_for_track(std::string_view text);
  TrackId intern(const Track& track);
  KernelId intern(const Kernel& kernel);
  GraphId intern(const Graph& graph);
  const WrittenDefinitions& definitions() const { return definitions_; }
  // Ends the chunk, and frees every graph and every kernel not in `kernels`. The freed ids must not
  // be used again: interning the same values gives new ids.
  void keep_only(std::vector<KernelId> kernels);

  // Ends the chunk, and frees the tracks that were not interned, written or held since the last
  // call, except those for which `stays` holds. So whoever keeps a track's id must hold it anew
  // between any two calls.
  void forget_tracks(const std::function<bool(const Track&)>& stays);
  void hold(TrackId track) { definitions_.mark(track); }

  void write(const Event& event);

  // Ends the chunk. If the disk refuses it, or it is past kMaxChunkBytes, its events are counted in
  // the file's header and dropped, except the few that describe the recording, which wait for the
  // next chunk.
  void flush();

  // The next four are for a caller that rewrites the file while it grows.
  void set_listener(Listener* listener) { listener_ = listener; }
  std::uint64_t file_bytes() const { return file_bytes_; }
  // Adds a whole chunk to the file. If it is refused, its `events` count as unwritten.
  std::optional<Extent> write_chunk(std::string_view payload, ChunkKind kind, std::uint64_t events);
  // Goes on in a file that holds the trace so far, in so many bytes.
  void move_to(int file, std::uint64_t bytes);

  std::uint64_t unwritten_events() const { return unwritten_events_; }
  // The errno of the last write that failed, or 0.
  int write_error() const { return write_error_; }

 private:
  bool write_at(std::string_view bytes, std::uint64_t offset);

  int file_ = -1;
  Codec codec_;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t unwritten_events_ = 0;
  int write_error_ = 0;

  WrittenDefinitions definitions_;
  ChunkEncoder chunk_;
  std::uint64_t chunk_events_ = 0;
  std::vector<Event> must_survive_;
  Listener* listener_ = nullptr;
};

}  // namespace lmprof::trace
