// One walk over the records serves both directions, so that they can't predict differently.
#include "trace/differences.h"

#include <array>
#include <map>
#include <utility>
#include <vector>

#include "trace/codec.h"

namespace lmprof::trace {
namespace {

// The places of some of a record's first fields. The time is the last of them.
struct LeadingFields {
  std::size_t track;
  std::size_t phase;
  std::size_t time;
};

std::optional<LeadingFields> leading_fields_of(std::uint64_t record) {
  switch (record) {
    case PhaseBegin::kRecord:
    case PhaseEnd::kRecord:
      return LeadingFields{1, 0, 2};
    case GraphRun::kRecord:
      return LeadingFields{0, 2, 5};
    case KernelSpan::kRecord:
    case Transfer::kRecord:
    case Launch::kRecord:
      return LeadingFields{0, 2, 4};
    case Span::kRecord:
      return LeadingFields{0, 3, 4};
    default:
      return std::nullopt;
  }
}

// All sums wrap, so any numbers come back as they were.
template <bool Undoes>
class Differences {
 public:
  std::optional<std::string> of_chunk(std::string_view records, std::size_t most_bytes) {
    std::string out;
    out.reserve(std::min(most_bytes, 2 * records.size()));
    for (ByteSource in(records); !in.empty();) {
      const std::uint64_t record = in.varint();
      std::string_view fields = in.sized();
      if (const std::optional<LeadingFields> leading = leading_fields_of(record)) {
        if (!rewrite(ByteSource(fields), *leading, record == GraphRun::kRecord))
          return std::nullopt;
        fields = fields_;
      }
      std::array<char, 2 * kLongestVarint> head;
      const char* end = put_varint_at(put_varint_at(head.data(), record), fields.size());
      out.append(head.data(), static_cast<std::size_t>(end - head.data()));
      out += fields;
      if (in.failed() || out.size() > most_bytes) return std::nullopt;
    }
    return out;
  }

 private:
  using Numbers = std::vector<std::uint64_t>;
  struct Lane {
    Numbers usual_durations;
    Numbers usual_waits;
    Numbers last_durations;
  };
  struct Converted {
    std::uint64_t value;
    std::uint64_t to_store;
  };

  static Converted convert(std::uint64_t read, std::uint64_t expected) {
    if constexpr (Undoes) {
      const std::uint64_t value = expected + from_zigzag(read);
      return {value, value};
    } else {
      return {read, to_zigzag(read - expected)};
    }
  }

  bool rewrite(ByteSource in, const LeadingFields& leading, bool is_run) {
    std::array<std::uint64_t, 6> first{};
    std::array<char, first.size() * kLongestVarint> bytes;
    char* next = bytes.data();
    for (std::size_t place = 0; place <= leading.time; ++place) {
      first[place] = in.varint();
      std::uint64_t* last = place == leading.phase ? &last_phase_
                            : place == leading.time
                                ? &last_times_[first[leading.track] % last_times_.size()]
                                : nullptr;
      const Converted number =
          last != nullptr ? convert(first[place], *last) : Converted{0, first[place]};
      if (last != nullptr) *last = number.value;
      next = put_varint_at(next, number.to_store);
    }
    fields_.assign(bytes.data(), static_cast<std::size_t>(next - bytes.data()));
    if (is_run) rewrite_lists(in, first[1], first[3]);
    fields_ += in.rest();
    return !in.failed();
  }

  // All threads leave a barrier together, so another lane's durations are nearly those of lane 0.
  void rewrite_lists(ByteSource& in, std::uint64_t graph, std::uint64_t lane_number) {
    // It bounds the memory that a damaged chunk can ask for.
    constexpr std::size_t kMostRemembered = 1 << 18;
    if (remembered_ > kMostRemembered) {
      lanes_.clear();
      remembered_ = 0;
    }
    ++remembered_;
    Lane& lane = lanes_[{graph, lane_number}];
    const Numbers none;
    const Numbers& base = lane_number != 0 ? lanes_[{graph, 0}].last_durations : none;
    rewrite_list(in, base, lane.usual_durations, lane.last_durations);
    rewrite_list(in, none, lane.usual_waits, waits_);
  }

  // `usual` is a moving mean of each item less its `base`.
  void rewrite_list(ByteSource& source, const Numbers& base, Numbers& usual, Numbers& values) {
    const std::size_t count = source.count();
    put_varint(fields_, count);
    values.resize(count);
    if (count == 0) return;
    const std::uint64_t shift = source.varint() % 64;
    put_varint(fields_, shift);
    const bool has_base = base.size() == count;
    const int inertia = usual.size() == count ? 2 : 0;
    if (inertia == 0) {
      usual.assign(count, 0);
      remembered_ += count;
    }
    const std::size_t start = fields_.size();
    fields_.resize(start + count * kLongestVarint);
    char* next = fields_.data() + start;
    ByteSource in = source;  // a copy, which the compiler can keep in registers
    for (std::size_t place = 0; place < count; ++place) {
      const std::uint64_t expected = (has_base ? base[place] : 0) + usual[place];
      const Converted number = convert(in.varint(), shift_signed(expected, shift));
      next = put_varint_at(next, number.to_store);
      values[place] = number.value << shift;
      usual[place] += shift_signed(values[place] - expected, inertia);
    }
    source = in;
    fields_.resize(static_cast<std::size_t>(next - fields_.data()));
  }

  static std::uint64_t shift_signed(std::uint64_t number, std::uint64_t bits) {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(number) >> bits);
  }

  std::string fields_;
  std::uint64_t last_phase_ = 0;
  std::array<std::uint64_t, 64> last_times_{};  // by track, since each may have its own clock
  std::map<std::pair<std::uint64_t, std::uint64_t>, Lane> lanes_;  // by graph and lane
  std::size_t remembered_ = 0;
  Numbers waits_;
};

}  // namespace

std::optional<std::string> take_differences(std::string_view records, std::size_t most_bytes) {
  return Differences<false>().of_chunk(records, most_bytes);
}

std::optional<std::string> undo_differences(std::string_view records, std::size_t most_bytes) {
  return Differences<true>().of_chunk(records, most_bytes);
}

}  // namespace lmprof::trace
