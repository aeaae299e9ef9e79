// Reads a trace one event at a time, holding one chunk in memory.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "trace/chunk_reader.h"
#include "trace/clocks.h"
#include "trace/codec.h"
#include "trace/definitions.h"
#include "trace/number_map.h"
#include "trace/time_window.h"

namespace lmprof::trace {

// What the reader had to pass over.
struct Damage {
  std::uint64_t damaged_bytes = 0;
  std::uint64_t damaged_records = 0;
  std::uint64_t unwritten_events = 0;  // events that the writer dropped, as on a full disk
};

class Reader {
 public:
  // Throws TraceError if the file can't be read, is no trace, or is of a newer format.
  explicit Reader(const std::filesystem::path& path) : chunks_(path) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // Returns no value after the last whole chunk; ask again later to follow a growing file. Every
  // reference in an event can be looked up in definitions(). Throws TraceError if the file exceeds
  // a limit in trace/limits.h.
  std::optional<Event> next();
  // To follow a file that `record --keep` replaces. Otherwise the one that was opened is read.
  void follow_replacements() { chunks_.follow_replacements(); }

  // For a caller that wants only the phases that begin in this time. The graph runs of phases that
  // lie well outside it are then not decoded, and come with durations of zero.
  void narrow_to(double from_ns, double to_ns) { window_.emplace(from_ns, to_ns); }

  const Definitions& definitions() const { return definitions_; }
  // Adds a name that analysis needs and the file may lack.
  StringId add_name(std::string name) { return definitions_.add<StringId>(std::move(name)); }
  // Gives a name, or an empty text, for a frame that the file has none for.
  using FunctionNamer =
      std::function<std::string(const std::string& build_id, std::uint64_t address)>;
  void name_functions_with(FunctionNamer namer) { namer_ = std::move(namer); }
  // Bounds the memory of a caller that converts each time soon after it has read it.
  void forget_old_snapshots() { clocks_.keep_last(1 << 16); }
  const Damage& damage() const { return damage_; }
  double to_ns(TrackId track, Ticks ticks) const {
    return is_queue(track) ? place_device_time(track, ticks).ns
                           : clocks_.to_ns(definitions_[track].clock, ticks);
  }
  bool is_queue(TrackId track) const { return definitions_[track].kind == TrackKind::kQueue; }
  Clocks::Placed place_device_time(TrackId queue, Ticks ticks) const {
    return clocks_.place_device_time(definitions_[queue].clock, ticks);
  }

 private:
  bool load_chunk();
  std::optional<Event> read_record();
  template <DefinitionId Id>
  void read_definition(ByteSource& payload);
  template <DefinitionId Id>
  Id define(typename Defined<Id>::Type value);
  template <std::size_t Index = 0>
  std::optional<Event> read_event(std::uint64_t record, ByteSource& payload);

  std::optional<GraphRun> skim_run(ByteSource payload);
  void follow(const Event& event);

  struct Resolver {
    std::array<NumberMap, kDefinitionKinds> ids;
    bool met_unknown = false;
    template <DefinitionId Id>
    void operator()(Id& id, std::uint64_t stored);
  };

  ChunkReader chunks_;
  std::string chunk_;
  ByteSource records_;
  std::array<std::uint64_t, kDefinitionKinds> last_defined_{};  // in this chunk
  std::int32_t last_layer_ = 0;
  Resolver resolver_;
  Definitions definitions_;
  std::array<NumberMap, kDefinitionKinds> by_hash_;
  Clocks clocks_;
  std::optional<TimeWindow> window_;
  Damage damage_;
  FunctionNamer namer_;
};

}  // namespace lmprof::trace
