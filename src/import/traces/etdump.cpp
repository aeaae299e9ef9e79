// Converts ExecuTorch's ETDump: a FlatBuffer with a block of events for each run of a method. The
// fields' numbers are those of devtools/etdump/etdump_schema_flatcc.fbs in its source.
#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <utility>

#include "import/errors.h"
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

struct DumpedEvent {
  std::string_view name;
  bool is_delegates = false;  // a delegate reported it, perhaps on a clock of its own
  std::int32_t instruction = -1;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// XNNPACK's events are named as in "Fully Connected (NC, F32) GEMM #2". Empty for any other name.
std::string_view xnnpack_operator_in(std::string_view name) {
  const std::size_t number = name.rfind(" #");
  return number != std::string_view::npos && whole_number(name.substr(number + 2))
             ? name.substr(0, number)
             : "";
}

// An event is written when it ends, so those inside an instruction come just before it.
class DumpConverter {
 public:
  explicit DumpConverter(Conversion& conversion)
      : out_(&conversion), thread_(conversion.thread("ExecuTorch", "main")) {}

  void take(const DumpedEvent& event) {
    if (event.name == "OPERATOR_CALL") {
      take_operator(event);
    } else if (event.name == "DELEGATE_CALL") {
      take_delegate_call(event);
    } else if (event.name == "Program::load_method") {
      out_->add_phase({range_of(event, "load")});
    } else if (event.name.starts_with("Method::")) {
      out_->add_marker(range_of(event, event.name));
    } else {
      return inside_.push_back(event);
    }
    inside_.clear();
  }

 private:
  Range range_of(const DumpedEvent& event, std::string_view name) {
    return {thread_, out_->name(name), event.begin, event.end - event.begin};
  }

  void add_kernel(const DumpedEvent& event, std::string_view op, std::string_view backend,
                  bool is_opaque = false) {
    // The file has no names of nodes, so the instruction's number tells two runs of an op apart.
    const Range range = range_of(event, fmt::format("{} @{}", event.name, event.instruction));
    const trace::KernelId kernel = out_->kernel({.name = range.name,
                                                 .op = out_->name(op),
                                                 .device = out_->name(is_opaque ? backend : "CPU"),
                                                 .backend = out_->name(backend),
                                                 .opaque = is_opaque});
    out_->add_work({Work::Kind::kKernel, kernel, range});
  }

  // The kernel's own event has the op's name. Some kernels write none.
  void take_operator(const DumpedEvent& call) {
    constexpr std::string_view kPrefix = "native_call_";
    const bool is_named = !inside_.empty() && !inside_.back().is_delegates &&
                          inside_.back().begin >= call.begin && inside_.back().end <= call.end;
    DumpedEvent op = is_named ? inside_.back() : call;
    if (op.name.starts_with(kPrefix)) op.name.remove_prefix(kPrefix.size());
    add_kernel(op, op.name, "CPU");
  }

  void take_delegate_call(DumpedEvent call) {
    std::erase_if(inside_, [](const DumpedEvent& event) { return !event.is_delegates; });
    const auto is_of_xnnpack = [&](const DumpedEvent& event) {
      return !xnnpack_operator_in(event.name).empty() && event.begin >= call.begin &&
             event.begin <= call.end;
    };
    if (inside_.empty() || !std::ranges::all_of(inside_, is_of_xnnpack)) {
      out_->note(
          "A delegate's call is one span, where the ETDump lacks its ops or has them in the "
          "delegate's own units. The file doesn't name the delegate.");
      return add_kernel(call, call.name, "delegate", true);
    }
    // XNNPACK gives only durations. The call's remaining time, such as for reshaping, comes last.
    for (DumpedEvent op : inside_) {
      op.end = call.begin + std::min(op.end - op.begin, call.end - call.begin);
      op.begin = std::exchange(call.begin, op.end);
      add_kernel(op, xnnpack_operator_in(op.name), "XNNPACK");
    }
    add_kernel(call, call.name, "XNNPACK");
  }

  Conversion* out_;
  trace::TrackId thread_;
  std::vector<DumpedEvent> inside_;
};

std::string whole_dump(InputFile& input) {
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

}  // namespace

bool starts_like_etdump(InputFile& input) {
  const std::string_view start = input.peek(kIdentifierAt + kIdentifier.size());
  return start.size() > kIdentifierAt && start.substr(kIdentifierAt).starts_with(kIdentifier);
}

void convert_etdump(InputFile& input, Conversion& conversion) {
  const std::string bytes = whole_dump(input);
  CheckedBuffer buffer(bytes);
  bool has_times = false;
  for (const Table* run : buffer.tables(buffer.root(), kDumpRuns)) {
    DumpConverter converter(conversion);
    for (const Table* event : buffer.tables(run, kRunEvents)) {
      const Table* profile = buffer.table(event, kEventProfile);
      if (profile == nullptr) continue;  // an allocation, or a tensor's values
      const auto begin = buffer.number<std::uint64_t>(profile, kProfileStart, 0);
      const auto end = buffer.number<std::uint64_t>(profile, kProfileEnd, 0);
      if (end < begin || end > static_cast<std::uint64_t>(kLatestNs)) {
        conversion.lose("event(s) with impossible times");
        continue;
      }
      const std::string_view name = buffer.text(profile, kProfileName);
      converter.take({name.empty() ? buffer.text(profile, kProfileDelegateText) : name,
                      name.empty(), buffer.number<std::int32_t>(profile, kProfileInstruction, -1),
                      static_cast<std::int64_t>(begin), static_cast<std::int64_t>(end)});
      has_times = true;
    }
  }
  if (!has_times) {
    refuse(
        "this ETDump has no times. Build ExecuTorch with EXECUTORCH_ENABLE_EVENT_TRACER=ON, and "
        "write the file after the method has run.");
  }
  conversion.note(
      "An ETDump doesn't state its unit of time. It is read as nanoseconds, which ExecuTorch uses "
      "on Linux, Android and Apple's systems. A microcontroller may count cycles.");
  conversion.set_source("ExecuTorch");
  conversion.finish(false);
}

}  // namespace lmprof::import
