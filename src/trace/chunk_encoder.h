// Encodes events into the payload of one chunk after another. Each repeats the definitions and
// clock snapshots that its events need, so losing one chunk loses nothing else.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "trace/written_definitions.h"

namespace lmprof::trace {

class ChunkEncoder {
 public:
  // End the chunk before `defined` forgets anything.
  void add(const Event& event, const WrittenDefinitions& defined);

  const std::string& payload() const { return payload_; }
  // It bounds the memory when events come fast: a chunk is held both plain and packed. One that
  // needs many definitions, as PyTorch's do, may be longer, so that those are repeated less often.
  bool is_full() const {
    return payload_.size() >= std::clamp<std::size_t>(8 * definition_bytes_, 1 << 20, 4 << 20);
  }
  void start_next_chunk();

 private:
  template <DefinitionId Id>
  void define(Id id, const WrittenDefinitions& defined);
  void append_record(std::uint32_t record, const std::string& fields);
  template <class... Fields>
  void append_unsigned(std::uint32_t record, const WrittenDefinitions& defined,
                       const Fields&... fields);
  void append(const Event& event, const WrittenDefinitions& defined);
  void repeat_snapshots(ClockId clock, const WrittenDefinitions& defined);

  std::string payload_;
  std::size_t definition_bytes_ = 0;
  std::array<std::vector<bool>, kDefinitionKinds> in_chunk_;   // by WrittenDefinitions::place_of
  std::array<std::int64_t, kDefinitionKinds> last_defined_{};  // in this chunk
  std::int32_t last_layer_ = 0;
  std::map<ClockId, std::vector<ClockSnapshot>> last_snapshots_;
  std::set<ClockId> clocks_in_chunk_;
};

}  // namespace lmprof::trace
