// Decodes an .lmtrace file's records into events, maps its ids to the reader's, and skips damage.
#include "trace/reader.h"

#include "trace/limits.h"
#include "trace/possible_values.h"

namespace lmprof::trace {

bool Reader::load_chunk() {
  std::optional<std::string> plain = chunks_.next();
  damage_.damaged_bytes = chunks_.damaged_bytes();
  if (!plain) return false;
  chunk_ = std::move(*plain);
  records_ = ByteSource(chunk_);
  last_defined_ = {};
  last_layer_ = 0;
  // The file may give the same few values ever more ids, which would pile up here. They can be
  // dropped, because each chunk defines every id that it uses.
  for (const std::size_t kind : {kKindIndex<KernelId>, kKindIndex<GraphId>}) {
    if (resolver_.ids[kind].size() > 2 * by_hash_[kind].size()) resolver_.ids[kind] = {};
  }
  return true;
}

template <DefinitionId Id>
void Reader::Resolver::operator()(Id& id, std::uint64_t stored) {
  id = static_cast<Id>(stored != 0 ? ids[kKindIndex<Id>].find(stored) : 0);
  met_unknown = met_unknown || (stored != 0 && id == Id{});
}

// Equal values get one id here, since a writer that freed one defines it again under another id.
template <DefinitionId Id>
Id Reader::define(typename Defined<Id>::Type value) {
  const std::size_t hash = hash_of(value);
  const auto id = static_cast<Id>(by_hash_[kKindIndex<Id>].find(hash));
  return id != Id{} && definitions_[id] == value ? id : add<Id>(std::move(value), hash);
}

template <DefinitionId Id>
void Reader::read_definition(ByteSource& payload) {
  auto& known = resolver_.ids[kKindIndex<Id>];
  const std::uint64_t stored = last_defined_[kKindIndex<Id>] += payload.signed_varint();
  if (stored == 0) return;
  auto id = static_cast<Id>(known.find(stored));
  if (id == Id{}) {
    typename Defined<Id>::Type value;
    decode(payload, value, resolver_);
    if (payload.failed() || resolver_.met_unknown) return;
    if constexpr (std::same_as<Id, StringId>) {
      if (value.size() > kMaxNameBytes) chunks_.refuse("a name", kMaxNameBytes, "bytes");
    }
    if constexpr (std::same_as<Id, KernelId>)
      value.layer = static_cast<std::int32_t>(std::int64_t{value.layer} + last_layer_);
    id = define<Id>(std::move(value));
    known.set(stored, static_cast<std::uint32_t>(id));
  }
  if constexpr (std::same_as<Id, KernelId>) last_layer_ = definitions_[id].layer;
}

template <std::size_t Index>
std::optional<Event> Reader::read_event(std::uint64_t record, ByteSource& payload) {
  if constexpr (Index < std::variant_size_v<Event>) {
    using Kind = std::variant_alternative_t<Index, Event>;
    if (record != Kind::kRecord) return read_event<Index + 1>(record, payload);
    Kind value;
    decode_fields(payload, value, resolver_);
    return value;
  } else {
    return std::nullopt;  // a kind of record that only a newer writer knows
  }
}

std::optional<Event> Reader::read_record() {
  const std::uint64_t record = records_.varint();
  ByteSource payload(records_.sized());
  resolver_.met_unknown = false;
  std::optional<Event> event;
  switch (record) {
    case Defined<StringId>::kRecord:
      read_definition<StringId>(payload);
      break;
    case Defined<TrackId>::kRecord:
      read_definition<TrackId>(payload);
      break;
    case Defined<KernelId>::kRecord:
      read_definition<KernelId>(payload);
      break;
    case Defined<GraphId>::kRecord:
      read_definition<GraphId>(payload);
      break;
    default:
      event = read_event(record, payload);
  }
  if (payload.met_long_list()) chunks_.refuse("a list", kMaxListItems, "items");
  if (records_.failed() || payload.failed() || resolver_.met_unknown ||
      (event && !is_valid(*event, definitions_))) {
    ++damage_.damaged_records;
    return std::nullopt;
  }
  return event;
}

std::optional<Event> Reader::next() {
  while (!records_.empty() || load_chunk()) {
    if (records_.empty()) continue;
    std::optional<Event> event = read_record();
    if (!event) continue;
    if (const auto* snapshot = std::get_if<ClockSnapshot>(&*event)) clocks_.add(*snapshot);
    if (watcher_) watcher_(*event, chunks_.last_offset());
    if (auto* frame = std::get_if<StackFrame>(&*event);
        frame != nullptr && namer_ && frame->name == StringId{}) {
      if (std::string name = namer_(definitions_[frame->build_id], frame->address); !name.empty())
        frame->name = add_name(std::move(name));
    }
    return event;
  }
  damage_.unwritten_events = chunks_.read_unwritten_events();
  return std::nullopt;
}

}  // namespace lmprof::trace
