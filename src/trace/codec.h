// Turns the structs of trace/events.h into bytes and back, by walking their `fields`.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "trace/definitions.h"
#include "trace/limits.h"

namespace lmprof::trace {

template <class T>
inline constexpr bool kIsList = false;
template <class T>
inline constexpr bool kIsList<std::vector<T>> = true;

template <class T>
concept HasFields = requires(const T& value) { value.fields(); };

inline constexpr std::size_t kLongestVarint = 10;

// Gives the end of what it wrote.
inline char* put_varint_at(char* next, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *next++ = static_cast<char>(value | 0x80);
  *next++ = static_cast<char>(value);
  return next;
}

inline void put_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

// Both take two's complement as unsigned, so that adding a hostile value can only wrap.
constexpr std::uint64_t to_zigzag(std::uint64_t value) { return value << 1 ^ (0 - (value >> 63)); }
constexpr std::uint64_t from_zigzag(std::uint64_t stored) {
  return stored >> 1 ^ (0 - (stored & 1));
}

inline void put_signed(std::string& out, std::int64_t value) {
  put_varint(out, to_zigzag(static_cast<std::uint64_t>(value)));
}

// Durations are most of a trace, and the recorder rounds them, so they share their low zero bits.
inline void put_numbers(std::string& out, const std::vector<std::uint64_t>& numbers) {
  if (numbers.empty()) return;
  std::uint64_t bits = 0;
  for (const std::uint64_t number : numbers) bits |= number;
  const int shift = std::countr_zero(bits) % 64;
  put_varint(out, static_cast<std::uint64_t>(shift));
  // Through a pointer, since growing the string byte by byte would be much of the recorder's time.
  const std::size_t start = out.size();
  out.resize(start + numbers.size() * (std::bit_width(bits >> shift) / 7 + 1));
  char* next = out.data() + start;
  for (const std::uint64_t number : numbers) next = put_varint_at(next, number >> shift);
  out.resize(static_cast<std::size_t>(next - out.data()));
}

template <class T, class OnReference>
void encode(std::string& out, const T& value, OnReference& on_reference);

// Calls on_reference(id) for each definition that the value refers to.
template <HasFields T, class OnReference>
void encode_fields(std::string& out, const T& value, OnReference& on_reference) {
  std::apply([&](const auto&... field) { (encode(out, field, on_reference), ...); },
             value.fields());
}

template <class T, class OnReference>
void encode(std::string& out, const T& value, OnReference& on_reference) {
  if constexpr (HasFields<T>) {
    // A nested struct is stored with its length, so that it can gain fields as a record can.
    std::string nested;
    encode_fields(nested, value, on_reference);
    encode(out, nested, on_reference);
  } else if constexpr (std::is_same_v<T, std::string>) {
    put_varint(out, value.size());
    out += value;
  } else if constexpr (kIsList<T>) {
    put_varint(out, value.size());
    if constexpr (std::is_same_v<typename T::value_type, std::uint64_t>) {
      put_numbers(out, value);
    } else if constexpr (DefinitionId<typename T::value_type>) {
      std::int64_t last = 0;
      for (const auto id : value) {
        on_reference(id);
        put_signed(out, static_cast<std::int64_t>(id) - last);
        last = static_cast<std::int64_t>(id);
      }
    } else {
      for (const auto& item : value) encode(out, item, on_reference);
    }
  } else if constexpr (std::is_same_v<T, double>) {
    put_varint(out, __builtin_bswap64(std::bit_cast<std::uint64_t>(value)));
  } else if constexpr (std::is_signed_v<T>) {
    put_signed(out, value);
  } else {
    if constexpr (DefinitionId<T>) on_reference(value);
    put_varint(out, static_cast<std::uint64_t>(value));
  }
}

// Equal values give equal bytes, and no others do.
std::string encoded(const auto& value) {
  std::string bytes;
  auto ignore = [](auto) {};
  encode(bytes, value, ignore);
  return bytes;
}

// Reads bytes that may be cut or hostile. After an error it is empty and `failed`.
class ByteSource {
 public:
  explicit ByteSource(std::string_view bytes = {}) : bytes_(bytes) {}

  bool empty() const { return bytes_.empty(); }
  bool failed() const { return failed_; }
  std::size_t size() const { return bytes_.size(); }
  std::string_view rest() const { return bytes_; }
  void fail() {
    failed_ = true;
    bytes_ = {};
  }
  bool met_long_list() const { return met_long_list_; }
  void fail_as(const ByteSource& part) {
    met_long_list_ = met_long_list_ || part.met_long_list_;
    fail();
  }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !bytes_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(bytes_.front());
      bytes_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    fail();
    return 0;
  }

  std::uint64_t signed_varint() { return from_zigzag(varint()); }

  // Reads a list's length. Each item takes at least a byte, which bounds the length.
  std::size_t count() {
    const std::uint64_t items = varint();
    if (items <= std::min(bytes_.size(), kMaxListItems)) return items;
    if (items <= bytes_.size()) met_long_list_ = true;
    fail();
    return 0;
  }

  void numbers(std::vector<std::uint64_t>& numbers) {
    if (numbers.empty()) return;
    const std::uint64_t shift = varint() % 64;
    // A copy, which the compiler can keep in registers.
    ByteSource source = *this;
    for (std::uint64_t& number : numbers) number = source.varint() << shift;
    *this = source;
  }

  // Reads a length, then that many bytes.
  std::string_view sized() {
    const std::uint64_t size = varint();
    if (size > bytes_.size()) {
      fail();
      return {};
    }
    const std::string_view part = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return part;
  }

 private:
  std::string_view bytes_;
  bool failed_ = false;
  bool met_long_list_ = false;
};

template <class T, class Resolve>
void decode(ByteSource& in, T& value, Resolve& resolve);

// Fields that an older writer didn't know keep their defaults, and a newer one's are ignored.
// resolve(id, stored) sets a reference from the number in the file.
template <HasFields T, class Resolve>
void decode_fields(ByteSource& in, T& value, Resolve& resolve) {
  std::apply([&](auto&... field) { ((in.empty() ? void() : decode(in, field, resolve)), ...); },
             value.fields());
}

template <class T, class Resolve>
void decode(ByteSource& in, T& value, Resolve& resolve) {
  if constexpr (HasFields<T>) {
    ByteSource nested(in.sized());
    decode_fields(nested, value, resolve);
    if (nested.failed()) in.fail_as(nested);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = in.sized();
  } else if constexpr (kIsList<T>) {
    value.resize(in.count());
    if constexpr (std::is_same_v<typename T::value_type, std::uint64_t>) {
      in.numbers(value);
    } else if constexpr (DefinitionId<typename T::value_type>) {
      std::uint64_t last = 0;
      for (auto& id : value) resolve(id, last += in.signed_varint());
    } else {
      for (auto& item : value) decode(in, item, resolve);
    }
  } else if constexpr (std::is_same_v<T, double>) {
    value = std::bit_cast<double>(__builtin_bswap64(in.varint()));
  } else if constexpr (std::is_signed_v<T>) {
    value = static_cast<T>(in.signed_varint());
  } else if constexpr (DefinitionId<T>) {
    resolve(value, in.varint());
  } else {
    value = static_cast<T>(in.varint());
  }
}

}  // namespace lmprof::trace
