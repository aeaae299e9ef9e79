// Finds tables of functions in a loaded library that has no symbols for them, by the text that they
// point to.
#pragma once

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace lmprof::probe::litert {

class Image {
 public:
  explicit Image(const void* any_address);

  // Each text must have a zero byte behind it, as a literal has.
  bool has_string(std::string_view text) const { return find_string(text) != nullptr; }

  // The constant that points to this string, or null.
  void** pointer_to_string(std::string_view text) const;

  // The virtual methods of the class whose type has this mangled name. Empty if there is none.
  std::span<void*> methods_of(std::string_view type) const;

  bool is_code(const void* address) const;

 private:
  const char* find_string(std::string_view text, const char* after = nullptr) const;
  void** find_pointer(const void* target, void** after = nullptr) const;

  std::uintptr_t base_ = 0;
  std::span<const ElfW(Phdr)> segments_;
  std::span<void*> constants_;  // those that the loader fills in
};

}  // namespace lmprof::probe::litert
