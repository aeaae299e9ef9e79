// Turns analysis's own structs into bytes and back. Only the build that wrote an index reads it, so
// unlike a trace's encoding (trace/codec.h) this one has no versions, and may change freely.
#pragma once

#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <variant>

#include "trace/chunk.h"
#include "trace/codec.h"

namespace lmprof::analysis {

// `Fields<Type>::visit(value, io)` passes all of a struct's fields to `io`.
template <class Type>
struct Fields;

// It does not compile unless every field is named, so none that is added later can be forgotten.
#define LMPROF_PACKED(Type, ...)               \
  template <>                                  \
  struct Fields<Type> {                        \
    static void visit(auto& value, auto& io) { \
      auto& [__VA_ARGS__] = value;             \
      io(__VA_ARGS__);                         \
    }                                          \
  }

class Packer {
 public:
  void operator()(const auto&... values) { (put(values), ...); }
  std::string bytes;

 private:
  template <class Type>
  void put(const Type& value) {
    if constexpr (std::is_floating_point_v<Type>) {
      bytes += trace::raw_bytes(value);
    } else if constexpr (std::is_signed_v<Type>) {
      trace::put_signed(bytes, value);
    } else if constexpr (std::is_unsigned_v<Type> || std::is_enum_v<Type>) {
      trace::put_varint(bytes, static_cast<std::uint64_t>(value));
    } else if constexpr (std::ranges::range<Type>) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      Fields<Type>::visit(value, *this);
    }
  }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  template <class Type>
  void put(const std::optional<Type>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class... Types>
  void put(const std::variant<Types...>& value) {
    put(value.index());
    std::visit(*this, value);
  }
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : source_(bytes) {}

  void operator()(auto&... values) { (get(values), ...); }
  bool has_read_all() const { return source_.empty() && !source_.failed(); }

 private:
  // Each item takes a byte at least.
  std::size_t get_count() {
    const std::uint64_t count = source_.varint();
    if (count > source_.size()) source_.fail();
    return source_.failed() ? 0 : count;
  }

  template <class Type>
  void get(Type& value) {
    if constexpr (std::is_floating_point_v<Type>) {
      if (source_.size() < sizeof(value)) return source_.fail();
      std::memcpy(&value, source_.rest().data(), sizeof(value));
      source_ = trace::ByteSource(source_.rest().substr(sizeof(value)));
    } else if constexpr (std::is_signed_v<Type>) {
      value = static_cast<Type>(source_.signed_varint());
    } else if constexpr (std::is_unsigned_v<Type> || std::is_enum_v<Type>) {
      value = static_cast<Type>(source_.varint());
    } else if constexpr (std::ranges::range<Type>) {
      const std::size_t count = get_count();
      if constexpr (requires { value.resize(count); }) value.resize(count);
      for (auto& item : value) get(item);
    } else {
      Fields<Type>::visit(value, *this);
    }
  }
  void get(std::string& text) { text = source_.sized(); }
  template <class Type>
  void get(std::optional<Type>& value) {
    value.reset();
    if (source_.varint() != 0) get(value.emplace());
  }
  template <class... Types>
  void get(std::variant<Types...>& value) {
    const std::uint64_t stored = source_.varint();
    std::uint64_t index = 0;
    ((index++ == stored ? get(value.template emplace<Types>()) : void()), ...);
  }
  template <class Key, class Type>
  void get(std::map<Key, Type>& values) {
    for (std::size_t left = get_count(); left > 0; --left) {
      Key key{};
      get(key);
      get(values[key]);
    }
  }

  trace::ByteSource source_;
};

template <class First, class Second>
struct Fields<std::pair<First, Second>> {
  static void visit(auto& pair, auto& io) { io(pair.first, pair.second); }
};

template <>
struct Fields<std::monostate> {
  static void visit(auto&, auto&) {}
};

}  // namespace lmprof::analysis
