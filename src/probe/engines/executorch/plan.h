// Reads a method's execution plan: the part of a .pte file's FlatBuffer that lists its values and
// instructions. The file's format is stable across releases, where the runtime's structs are not.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "probe/runtime/readable.h"

namespace lmprof::probe::executorch {

inline bool can_read(const void* start, std::size_t bytes) {
  return bytes == 0 || (is_readable(start) && readable_bytes(static_cast<const char*>(start) + 1,
                                                             bytes - 1) == bytes - 1);
}

// Zero if it can't be read.
template <class Value>
Value read_at(const void* address) {
  Value value{};
  if (can_read(address, sizeof(Value))) std::memcpy(&value, address, sizeof(Value));
  return value;
}

// A FlatBuffer's table. A field is named by its number, and one that is absent is zero or empty.
class Table {
 public:
  Table() = default;
  explicit Table(const void* start) : start_(static_cast<const char*>(start)) {}
  // For an address that may be no table at all. Each read may then take a system call.
  static Table in_doubt(const void* start) { return {static_cast<const char*>(start), true}; }

  template <class Value>
  Value number(int field) const {
    return read<Value>(address_of(field));
  }
  Table table(int field) const { return {follow(address_of(field)), is_in_doubt_}; }

  template <class Item>
  std::span<const Item> list(int field) const {
    const char* start = follow(address_of(field));
    const std::size_t count = read<std::uint32_t>(start);
    if (count == 0 || (is_in_doubt_ && !can_read(start + 4, count * sizeof(Item)))) return {};
    return {reinterpret_cast<const Item*>(start + 4), count};
  }
  std::string_view text(int field) const {
    const std::span letters = list<char>(field);
    return {letters.data(), letters.size()};
  }

  // Of a list of tables.
  std::size_t count(int field) const { return read<std::uint32_t>(follow(address_of(field))); }
  Table item(int field, std::int64_t index) const {
    if (index < 0 || static_cast<std::size_t>(index) >= count(field)) return {};
    return {follow(follow(address_of(field)) + 4 + 4 * index), is_in_doubt_};
  }

 private:
  Table(const char* start, bool is_in_doubt) : start_(start), is_in_doubt_(is_in_doubt) {}

  template <class Value>
  Value read(const char* address) const {
    if (is_in_doubt_) return read_at<Value>(address);
    Value value{};
    if (address != nullptr) std::memcpy(&value, address, sizeof(Value));
    return value;
  }

  const char* follow(const char* offset) const {
    const auto distance = read<std::uint32_t>(offset);
    return distance != 0 ? offset + distance : nullptr;
  }

  const char* address_of(int field) const {
    if (start_ == nullptr) return nullptr;
    const char* offsets = start_ - read<std::int32_t>(start_);
    const int place = 4 + 2 * field;
    const auto offset =
        place < read<std::uint16_t>(offsets) ? read<std::uint16_t>(offsets + place) : 0;
    return offset != 0 ? start_ + offset : nullptr;
  }

  const char* start_ = nullptr;
  bool is_in_doubt_ = false;
};

// The numbers of the fields in the schema's tables. A union takes two: its kind, then its table.
namespace fields {
enum Plan { kName, kValues = 2, kInputs, kOutputs, kChains, kOperators, kDelegates, kBufferSizes };
enum Union { kKind, kContent };
enum Tensor { kType, kSizes = 2, kExtra = 9 };
enum Extra { kDevice = 3 };
enum Chain { kInstructions = 2 };
enum Call { kCallee, kArguments };
enum Callee { kCalleeName, kOverload };  // an operator's, or a delegate's
}  // namespace fields

inline constexpr std::uint8_t kKernelCall = 1;
inline constexpr std::uint8_t kDelegateCall = 2;

// An empty table if that value is no tensor.
inline Table tensor_in_plan(Table plan, std::int32_t value) {
  constexpr std::uint8_t kTensorValue = 5;
  const Table found = plan.item(fields::kValues, value);
  return found.number<std::uint8_t>(fields::kKind) == kTensorValue ? found.table(fields::kContent)
                                                                   : Table();
}

}  // namespace lmprof::probe::executorch
