// Lets the probe, which has no C++ runtime, call functions that return libstdc++'s objects or
// throw. The layouts here are those of libstdc++'s ABI, which does not change.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "probe/runtime/readable.h"

namespace lmprof::probe::openvino {

// Finds what is needed of libstdc++. Nothing else here may be called unless it has succeeded.
bool find_libstdcxx();

// Runs the function, and catches whatever it throws. What it had allocated until then is lost.
bool run_catching(void (*function)(void*), void* argument);

template <class Function>
bool succeeds(Function function) {
  return run_catching([](void* given) { (*static_cast<Function*>(given))(); }, &function);
}

void delete_foreign(const void* memory);

// A function's result. Since this has a destructor, it is returned through memory, as the real type
// is. `View::release` frees what it owns.
template <class View>
struct Owned : View {
  Owned() = delete;
  Owned(const Owned&) = delete;
  ~Owned() { View::release(); }
};

// Both of libstdc++'s kinds of string start with the address of their text, and so does a
// filesystem::path. The other fields, and so `release`, are those of std::__cxx11::string.
struct String {
  const char* text;
  std::size_t length;
  std::array<char, 16> short_text;

  bool is_valid() const {
    return text == short_text.data() ? length < short_text.size()
                                     : length >= short_text.size() && is_readable(text);
  }
  void release() const {
    if (text != short_text.data()) delete_foreign(text);
  }
};

// A text of up to 31 letters, to be passed as a const reference to either kind of string.
class StringArgument {
 public:
  explicit StringArgument(std::string_view text)
      : length_(text.size()), old_length_(length_), old_room_(length_) {
    text_ = letters_.data();
    std::copy_n(text.data(), std::min(text.size(), letters_.size() - 1), letters_.data());
  }
  StringArgument(const StringArgument&) = delete;

 private:
  const char* text_ = nullptr;
  std::size_t length_;
  // The older kind keeps these just before its text. With -1 owners, a copy does not share it.
  [[maybe_unused]] std::size_t old_length_;
  [[maybe_unused]] std::size_t old_room_;
  [[maybe_unused]] std::ptrdiff_t old_owners_ = -1;
  std::array<char, 32> letters_{};
};

// A std::function that holds a pointer and ignores its arguments. As an argument, it is passed by
// reference.
class Callback {
 public:
  Callback(void* held, void (*invoke)(void* const* held)) : held_{held}, invoke_(invoke) {}

 private:
  using Held = std::array<void*, 2>;
  static bool manage(Held& to, const Held& from, int operation) {
    constexpr int kCopy = 2;
    constexpr int kDestroy = 3;
    // The others ask for its type and its target.
    if (operation != kDestroy) to[0] = operation == kCopy ? from[0] : nullptr;
    return false;
  }

  [[maybe_unused]] Held held_;
  [[maybe_unused]] bool (*manage_)(Held&, const Held&, int) = manage;
  [[maybe_unused]] void (*invoke_)(void* const*);
};

struct SharedPointer {
  struct Counts {
    void (*const* methods)(Counts*);
    int owners;
    int watchers;
  };

  const void* object;
  Counts* counts;

  bool is_only_owner() const {
    return counts != nullptr && __atomic_load_n(&counts->owners, __ATOMIC_ACQUIRE) == 1;
  }
  void release() const;
};

template <class Item>
struct Vector {
  const Item* first;
  const Item* last;
  const Item* end_of_room;

  std::span<const Item> items() const { return {first, last}; }
  // For memory that is only expected to be a vector.
  bool is_valid() const {
    const auto address = [](const Item* item) { return reinterpret_cast<std::size_t>(item); };
    return address(first) <= address(last) && address(last) <= address(end_of_room) &&
           (address(last) - address(first)) % sizeof(Item) == 0 &&
           (first == last || (is_readable(first) && is_readable(last - 1)));
  }
  void release() const {
    if constexpr (requires { first->release(); }) {
      for (const Item& item : items()) item.release();
    }
    delete_foreign(first);
  }
};

// An unordered_set of strings.
struct StringSet {
  struct Entry {
    const Entry* next;
    const char* text;
  };

  const void* buckets;
  std::size_t bucket_count;
  const Entry* first;
};

}  // namespace lmprof::probe::openvino
