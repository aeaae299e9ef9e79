// Reads ExecuTorch's ETDump: a FlatBuffer with a block of events for each run of a method. The
// fields' numbers are those of devtools/etdump/etdump_schema_flatcc.fbs in its source.
#include <flatbuffers/flatbuffers.h>

#include <algorithm>

#include "import/errors.h"
#include "import/traces/etdump.h"
#include "import/traces/formats.h"
#include "import/traces/numbers.h"
#include "trace/limits.h"

namespace lmprof::import {
namespace {

using flatbuffers::Table;

constexpr std::size_t kSizePrefix = 4;
constexpr std::string_view kIdentifier = "ED00";
constexpr std::size_t kIdentifierAt = kSizePrefix + 4;

enum Field : std::uint8_t {
  kDumpRuns = 1,
  kRunEvents = 3,
  kEventProfile = 0,
  kProfileName = 0,
  kProfileInstruction = 2,
  kProfileDelegateText = 4,
  kProfileStart = 6,
  kProfileEnd = 7,
};

// Reads a FlatBuffer without generated code, and checks each access.
class CheckedBuffer {
 public:
  // Tables may be shared, so a small file could otherwise hold any number of events.
  explicit CheckedBuffer(std::string_view bytes)
      : start_(reinterpret_cast<const std::uint8_t*>(bytes.data())),
        verifier_(start_, bytes.size(), 2, static_cast<flatbuffers::uoffset_t>(bytes.size() / 4)) {}

  const Table* root() { return table_behind(start_ + kSizePrefix); }

  const Table* table(const Table* owner, Field field) {
    const std::uint8_t* offset = owner->GetAddressOf(slot(field));
    return offset != nullptr ? table_behind(offset) : nullptr;
  }

  std::vector<const Table*> tables(const Table* owner, Field field) {
    require(owner->VerifyOffset(verifier_, slot(field)));
    const auto* list = owner->GetPointer<const flatbuffers::Vector<std::uint32_t>*>(slot(field));
    require(verifier_.VerifyVector(list));
    std::vector<const Table*> items;
    for (std::size_t item = 0; list != nullptr && item < list->size(); ++item)
      items.push_back(table_behind(list->Data() + item * sizeof(std::uint32_t)));
    return items;
  }

  std::string_view text(const Table* owner, Field field) const {
    require(owner->VerifyOffset(verifier_, slot(field)));
    const auto* string = owner->GetPointer<const flatbuffers::String*>(slot(field));
    require(verifier_.VerifyString(string));
    return string != nullptr ? within_name_limit({string->c_str(), string->size()}) : "";
  }

  template <class Number>
  Number number(const Table* owner, Field field, Number unset) const {
    require(owner->VerifyField<Number>(verifier_, slot(field), sizeof(Number)));
    return owner->GetField<Number>(slot(field), unset);
  }

 private:
  static flatbuffers::voffset_t slot(Field field) { return flatbuffers::FieldIndexToOffset(field); }

  static void require(bool is_sound) {
    if (!is_sound)
      refuse("this ETDump is damaged. Copy it again, as binary: with `adb pull`, for example.");
  }

  const Table* table_behind(const std::uint8_t* offset) {
    const flatbuffers::uoffset_t distance =
        verifier_.VerifyOffset(static_cast<std::size_t>(offset - start_));
    require(distance != 0 && verifier_.VerifyTableStart(offset + distance));
    verifier_.EndTable();
    return reinterpret_cast<const Table*>(offset + distance);
  }

  const std::uint8_t* start_;
  flatbuffers::Verifier verifier_;
};

DumpedEvent event_of(const Table* profile, const CheckedBuffer& buffer) {
  const auto ticks = [&](Field field) {
    return static_cast<std::int64_t>(
        std::min<std::uint64_t>(buffer.number<std::uint64_t>(profile, field, 0), kLatestNs + 1));
  };
  const std::string_view name = buffer.text(profile, kProfileName);
  return {name.empty() ? buffer.text(profile, kProfileDelegateText) : name, name.empty(),
          buffer.number<std::int32_t>(profile, kProfileInstruction, -1), ticks(kProfileStart),
          ticks(kProfileEnd)};
}

}  // namespace

bool starts_like_etdump(InputFile& input) {
  const std::string_view start = input.peek(kIdentifierAt + kIdentifier.size());
  return start.size() > kIdentifierAt && start.substr(kIdentifierAt).starts_with(kIdentifier);
}

std::string whole_etdump(InputFile& input) {
  const std::size_t size =
      kSizePrefix + flatbuffers::ReadScalar<std::uint32_t>(
                        std::string(input.peek(kSizePrefix).substr(0, kSizePrefix)).data());
  if (size > trace::kMaxEtdumpBytes)
    refuse_past_limit("this ETDump", trace::kMaxEtdumpBytes, "bytes", "Profile fewer tokens.");
  std::string bytes;
  for (std::string_view rest; bytes.size() < size && !(rest = input.peek(1)).empty();) {
    bytes += rest;
    input.skip(rest.size());
  }
  if (bytes.size() < size) {
    refuse("this ETDump is cut short: it has {} of {} bytes. Copy it again, or write it again.",
           bytes.size(), size);
  }
  return bytes;
}

std::vector<DumpedRun> runs_in_etdump(std::string_view bytes) {
  CheckedBuffer buffer(bytes);
  std::vector<DumpedRun> runs;
  for (const Table* block : buffer.tables(buffer.root(), kDumpRuns)) {
    DumpedRun run;
    for (const Table* event : buffer.tables(block, kRunEvents)) {
      // Any other event is an allocation, or a tensor's values.
      if (const Table* profile = buffer.table(event, kEventProfile))
        run.push_back(event_of(profile, buffer));
    }
    if (!run.empty()) runs.push_back(std::move(run));
  }
  return runs;
}

}  // namespace lmprof::import
