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

  // These three are for an index. The watcher gets each event with its chunk's offset in the file.
  using Watcher = std::function<void(const Event& event, std::uint64_t chunk)>;
  void watch_with(Watcher watcher) { watcher_ = std::move(watcher); }
  // Call it before `next`, with offsets in order.
  void read_only(std::vector<std::uint64_t> chunks) { chunks_.read_only(std::move(chunks)); }
  // Gives the next id to a definition that another reader of the file had, and so to its equals.
  template <DefinitionId Id>
  Id restore(typename Defined<Id>::Type value) {
    const std::size_t hash = hash_of(value);
    return add<Id>(std::move(value), hash);
  }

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

  static std::size_t hash_of(const auto& value) { return std::hash<std::string>()(encoded(value)); }
  template <DefinitionId Id>
  Id add(typename Defined<Id>::Type value, std::size_t hash) {
    const Id id = definitions_.add<Id>(std::move(value));
    by_hash_[kKindIndex<Id>].set(hash, static_cast<std::uint32_t>(id));
    return id;
  }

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
  Damage damage_;
  FunctionNamer namer_;
  Watcher watcher_;
};

}  // namespace lmprof::trace
