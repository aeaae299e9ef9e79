// Keeps the list of ggml's prefixes in this process, which only grows and takes no lock.
#include "probe/hooks/renamed_ggml.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

constexpr std::size_t kLongestPrefix = 64;

struct Prefix {
  std::atomic_flag is_taken;
  std::atomic<std::size_t> length;  // zero until the letters are there
  std::array<char, kLongestPrefix> letters;

  std::string_view text() const { return {letters.data(), length.load(std::memory_order_acquire)}; }
};

constinit std::array<Prefix, 16> prefixes{};

void* find_prefixed(const Module& module, std::string_view prefix, std::string_view name) {
  std::array<char, 2 * kLongestPrefix> symbol{};
  if (prefix.size() + name.size() >= symbol.size()) return nullptr;
  std::ranges::copy(name, std::ranges::copy(prefix, symbol.data()).out);
  return module.find(symbol.data());
}

struct Export {
  void* address = nullptr;
  std::string_view prefix;
};

// The plain name comes first, and then the prefixes in the order in which they were admitted.
Export first_export(const Module& module, const char* name) {
  if (void* address = module.find(name)) return {address, {}};
  for (const Prefix& known : prefixes) {
    const std::string_view prefix = known.text();
    if (void* address = prefix.empty() ? nullptr : find_prefixed(module, prefix, name))
      return {address, prefix};
  }
  return {};
}

bool add_prefix(std::string_view prefix) {
  if (prefix.size() > kLongestPrefix) return false;
  for (Prefix& entry : prefixes) {
    if (entry.is_taken.test_and_set()) continue;
    std::ranges::copy(prefix, entry.letters.data());
    entry.length.store(prefix.size(), std::memory_order_release);
    return true;
  }
  return false;
}

}  // namespace

bool admit_renamed_ggml(const char* symbol, const void* function) {
  const std::string_view prefix = ggml_prefix_in(symbol);
  const bool is_new = !is_ggml_prefix(prefix);
  if (is_new && find_ggml_anywhere(prefix, kOfGgmlBase) == nullptr) return false;
  // The probe finds a copy of ggml by its module, so it can follow only one copy in each.
  if (!is_new || add_prefix(prefix)) {
    const Export base = first_export(module_containing(function), kOfGgmlBase);
    if (base.address == nullptr || base.prefix == prefix) return true;
  }
  note("The process holds too many renamed copies of ggml; the later ones were not observed.");
  return false;
}

bool is_ggml_prefix(std::string_view prefix) {
  return prefix.empty() ||
         std::ranges::any_of(prefixes, [&](const Prefix& known) { return known.text() == prefix; });
}

std::string_view ggml_prefix_of(const Module& base) {
  return first_export(base, kOfGgmlBase).prefix;
}

void* find_ggml(const Module& module, const char* name) {
  // Of two copies in one module, the second must not stand in for what the first lacks.
  const Export base = first_export(module, kOfGgmlBase);
  return base.address != nullptr ? find_prefixed(module, base.prefix, name)
                                 : first_export(module, name).address;
}

void* find_ggml_anywhere(std::string_view prefix, const char* name) {
  void* address = nullptr;
  for_each_module([&](const Module& module) {
    address = find_prefixed(module, prefix, name);
    return address != nullptr;
  });
  return address;
}

bool calls_ggml_directly(const Module& module, const char* name) {
  if (find_ggml(module, name) == nullptr) return false;
  bool has_slot = false;
  module.for_each_slot([&](const char* symbol, void**) {
    has_slot = has_slot || std::strcmp(without_ggml_prefix(symbol), name) == 0;
  });
  return !has_slot;
}

}  // namespace lmprof::probe
