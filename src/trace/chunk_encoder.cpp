// Appends each event's record to the payload, behind those of the definitions that it is the first
// to use.
#include "trace/chunk_encoder.h"

#include <utility>

#include "trace/codec.h"

namespace lmprof::trace {
namespace {

template <class Tuple>
constexpr bool kHasOnlyUnsigned = false;
template <class... Fields>
constexpr bool kHasOnlyUnsigned<std::tuple<const Fields&...>> =
    ((std::is_unsigned_v<Fields> || std::is_enum_v<Fields>)&&...);

static_assert(kHasOnlyUnsigned<decltype(std::declval<const KernelSpan&>().fields())>);

}  // namespace

template <DefinitionId Id>
void ChunkEncoder::define(Id id, const WrittenDefinitions& defined) {
  const std::size_t index = defined.place_of(id);
  std::vector<bool>& is_in_chunk = in_chunk_[kKindIndex<Id>];
  if (is_in_chunk.size() <= index) is_in_chunk.resize(index + 1);
  if (index == 0 || is_in_chunk[index]) return;
  is_in_chunk[index] = true;
  std::string fields;
  const auto number = static_cast<std::int64_t>(id);
  put_signed(fields, number - std::exchange(last_defined_[kKindIndex<Id>], number));
  auto on_reference = [&](auto reference) { this->define(reference, defined); };
  // With ids and layers stored as differences, each layer's kernels encode to the same bytes as the
  // next layer's, and compress to almost nothing.
  if constexpr (std::same_as<Id, KernelId>) {
    Kernel kernel = defined[id];
    kernel.layer = static_cast<std::int32_t>(std::int64_t{kernel.layer} -
                                             std::exchange(last_layer_, kernel.layer));
    encode(fields, kernel, on_reference);
  } else {
    encode(fields, defined[id], on_reference);
  }
  append_record(Defined<Id>::kRecord, fields);
  definition_bytes_ += fields.size();
  if constexpr (std::same_as<Id, TrackId>) repeat_snapshots(defined[id].clock, defined);
}

void ChunkEncoder::repeat_snapshots(ClockId clock, const WrittenDefinitions& defined) {
  if (!clocks_in_chunk_.insert(clock).second) return;
  for (const ClockSnapshot& snapshot : last_snapshots_[clock]) append(snapshot, defined);
}

void ChunkEncoder::append_record(std::uint32_t record, const std::string& fields) {
  put_varint(payload_, record);
  put_varint(payload_, fields.size());
  payload_ += fields;
}

// PyTorch has some 100,000 spans a second, and growing a string byte by byte for each would take a
// third of the recorder's time.
template <class... Fields>
void ChunkEncoder::append_unsigned(std::uint32_t record, const WrittenDefinitions& defined,
                                   const Fields&... fields) {
  // So the record's number and length take a byte each.
  static_assert(sizeof...(fields) * kLongestVarint < 0x80 && std::variant_size_v<Event> < 0x40);
  std::array<char, 2 + sizeof...(fields) * kLongestVarint> bytes;
  char* next = bytes.data() + 2;
  const auto put = [&]<class Field>(Field field) {
    if constexpr (DefinitionId<Field>) define(field, defined);
    next = put_varint_at(next, static_cast<std::uint64_t>(field));
  };
  (put(fields), ...);
  const auto size = static_cast<std::size_t>(next - bytes.data());
  bytes[0] = static_cast<char>(record);
  bytes[1] = static_cast<char>(size - 2);
  payload_.append(bytes.data(), size);
}

void ChunkEncoder::append(const Event& event, const WrittenDefinitions& defined) {
  std::visit(
      [&]<class Kind>(const Kind& value) {
        if constexpr (kHasOnlyUnsigned<decltype(value.fields())>) {
          std::apply([&](const auto&... all) { append_unsigned(Kind::kRecord, defined, all...); },
                     value.fields());
        } else {
          std::string fields;
          auto on_reference = [&](auto reference) { this->define(reference, defined); };
          encode_fields(fields, value, on_reference);
          append_record(Kind::kRecord, fields);
        }
      },
      event);
}

void ChunkEncoder::add(const Event& event, const WrittenDefinitions& defined) {
  const auto* snapshot = std::get_if<ClockSnapshot>(&event);
  if (snapshot != nullptr) repeat_snapshots(snapshot->clock, defined);
  append(event, defined);
  if (snapshot == nullptr) return;
  std::vector<ClockSnapshot>& last = last_snapshots_[snapshot->clock];
  if (last.size() == 2) last.erase(last.begin());
  last.push_back(*snapshot);
}

void ChunkEncoder::start_next_chunk() {
  payload_.clear();
  definition_bytes_ = 0;
  in_chunk_ = {};
  last_defined_ = {};
  last_layer_ = 0;
  clocks_in_chunk_.clear();
}

}  // namespace lmprof::trace
