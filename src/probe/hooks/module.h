// Reads the symbols and import slots of a loaded ELF module (the program or a shared library) in
// memory. A slot is an entry of the global offset table, through which the module calls another.
// Unlike dlsym, this sees libraries loaded RTLD_LOCAL, and leaves dlerror() alone.
#pragma once

#include <link.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "probe/hooks/packed_relocations.h"
#include "probe/runtime/own_memory.h"

namespace lmprof::probe {

// What the program's module gains if an engine is linked into it: see entries/entries.h.
struct StaticProgram {
  const ElfW(Phdr) * segments;
  std::span<const std::uint8_t> (*find)(const char* symbol);  // in its full symbol table
  AddressRange trampolines;
};
inline constinit StaticProgram static_program{};

class Module {
 public:
  Module() = default;
  explicit Module(const dl_phdr_info& info);

  // Empty for the program itself.
  const char* path() const { return path_ != nullptr ? path_ : ""; }
  // Whether the module is a part of Android, or a Vulkan loader. Their Vulkan calls are not hooked:
  // Android's draw an app's windows, and a loader must hand out its own functions.
  bool is_system_library() const;
  bool is_static_program() const {
    return static_program.segments != nullptr && segments_.data() == static_program.segments;
  }
  bool contains(const void* address) const;
  // The module's addresses, rounded out to whole pages.
  AddressRange pages() const;
  // The address of a function or variable that this module exports, or null.
  void* find(const char* symbol) const {
    return const_cast<std::uint8_t*>(find_bytes(symbol).data());
  }
  // The same with its size.
  std::span<const std::uint8_t> find_bytes(const char* symbol) const;
  // As `find`, but in a static program too, only what the loader would bind a slot to.
  void* find_export(const char* symbol) const;

  // The symbol version that a slot asks for, such as "GLIBC_2.15". Empty if it takes any.
  std::string_view version_asked_by(void* const* call_slot) const;

  // Whether the text occurs in the module's read-only memory.
  bool has_constant(std::string_view text) const;

  // Loading such a library may move an earlier one to its side in the loader's list.
  bool is_filter() const { return is_filter_; }

  // Calls visit(name, slot) for each slot through which the module reaches a symbol by name.
  template <class Visit>
  void for_each_slot(Visit visit) const {
    const auto visit_if_slot = [&](const ElfW(Rela) & relocation) {
      if (!is_slot(relocation)) return;
      visit(strings_ + symbol_of(relocation).st_name,
            reinterpret_cast<void**>(base_ + relocation.r_offset));
    };
    for (const auto relocations : {data_relocations_, call_relocations_}) {
      for (std::size_t place = 0; place < relocations.size(); ++place) {
        // MKL has 40,000 slots, in no order, and each would miss the cache twice.
        constexpr std::size_t kAhead = 8;
        if (place + 2 * kAhead < relocations.size()) {
          __builtin_prefetch(&symbol_of(relocations[place + 2 * kAhead]));
          __builtin_prefetch(strings_ + symbol_of(relocations[place + kAhead]).st_name);
        }
        visit_if_slot(relocations[place]);
      }
    }
    for_each_packed_relocation(packed_relocations_, visit_if_slot);
  }

  // Stores `value` in the slot, lifting the loader's write protection (RELRO) for that moment.
  // False if the system refuses.
  bool write_slot(void** slot, void* value) const;

 private:
  static bool is_slot(const ElfW(Rela) & relocation);
  const ElfW(Sym) & symbol_of(const ElfW(Rela) & relocation) const {
    return symbols_[ELF64_R_SYM(relocation.r_info)];
  }
  int protection_at(std::uintptr_t page) const;
  void read_dynamic(const ElfW(Dyn) * entry);
  const ElfW(Sym) * exported_entry(const char* symbol) const;
  const ElfW(Sym) * entry_if_named(std::uint32_t index, const char* symbol) const;
  const ElfW(Sym) * find_in_gnu_hash(const char* symbol) const;
  const ElfW(Sym) * find_in_sysv_hash(const char* symbol) const;

  const char* path_ = nullptr;
  std::uintptr_t base_ = 0;
  std::span<const ElfW(Phdr)> segments_;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* strings_ = nullptr;
  const ElfW(Half) * versions_ = nullptr;
  const ElfW(Verneed) * needed_versions_ = nullptr;
  const std::uint32_t* gnu_hash_ = nullptr;
  const std::uint32_t* sysv_hash_ = nullptr;
  std::span<const ElfW(Rela)> data_relocations_;
  std::span<const ElfW(Rela)> call_relocations_;
  std::string_view packed_relocations_;
  bool is_filter_ = false;
};

// Changes whenever a module is seen to be unloaded. What was cached about an address may be wrong
// from then on.
inline std::atomic<std::uint32_t> unload_epoch = 0;
// Set in the child of a fork that came during a dlclose. The list may hold unmapped modules.
inline bool module_list_is_torn = false;

// Calls visit(module) in load order, until it returns true. The loader unmaps nothing meanwhile.
template <class Visit>
void for_each_module(Visit visit) {
  if (module_list_is_torn) return;
  dl_iterate_phdr([](dl_phdr_info* info, std::size_t,
                     void* data) { return (*static_cast<Visit*>(data))(Module(*info)) ? 1 : 0; },
                  &visit);
}

// If no module holds the address, gives an empty Module, in which nothing is found.
Module module_containing(const void* address);

// The first definition in load order, or null.
void* find_anywhere(const char* symbol);

// Sets `function` from the module's export of that name. False if it has none.
template <class Function>
bool bind(const Module& module, const char* symbol, Function*& function) {
  function = reinterpret_cast<Function*>(module.find(symbol));
  return function != nullptr;
}

}  // namespace lmprof::probe
