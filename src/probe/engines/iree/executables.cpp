// Wraps the kernels of IREE's CPU executables as they are loaded. The runtime exports nothing, and
// the system's loader never sees these executables. But IREE's loader relocates an image and then
// protects its segments in order: the headers, the code, and last the relocated data, which holds
// the table of kernels. So that table is rewritten from a hook on mprotect, just before it becomes
// read-only.
#include "probe/engines/iree/executables.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "probe/engines/iree/thunks.h"
#include "probe/hooks/module.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::iree {
namespace {

constinit StaticName unknown_layout{
    "this IREE's CPU executables have a layout that lmprof doesn't know"};
constinit StaticName no_thunks{"there was no executable memory for timing IREE's dispatches"};

struct Wrapped {
  std::atomic<const void*> image;  // null if the entry is free
  Thunks* thunks;
};
constinit std::array<Wrapped, 4096> wrapped{};
std::atomic<std::size_t> wrapped_so_far = 0;

struct Loading {
  const ElfW(Ehdr) * image;
  bool has_code;
};
thread_local constinit Loading loading{};

std::span<const ElfW(Phdr)> segments_of(const ElfW(Ehdr) * image) {
  const std::byte* first = reinterpret_cast<const std::byte*>(image) + image->e_phoff;
  return {reinterpret_cast<const ElfW(Phdr)*>(first), image->e_phnum};
}

bool keep_until_unloaded(const void* image, Thunks* thunks) {
  ++wrapped_so_far;
  for (Wrapped& place : wrapped) {
    if (const void* free = nullptr; place.image.compare_exchange_strong(free, image)) {
      place.thunks = thunks;
      return true;
    }
  }
  thunks->destroy();
  return false;
}

// The executable's table of kernels. Null unless it has the known version, and every pointer that
// will be followed points into the executable.
const Library* known_library(const Module& module, QueryFunction query,
                             std::span<const std::byte> writable) {
  static constexpr std::array<std::uint64_t, 32> kBlankEnvironment{};
  const Library* library = query(kLibraryVersion, kBlankEnvironment.data());
  const auto is_writable = [&](const void* begin, const void* end) {
    return begin >= writable.data() && end <= writable.data() + writable.size();
  };
  if (library == nullptr || !is_writable(library, library + 1) ||
      !module.contains(library->version) || *library->version != kLibraryVersion ||
      !is_writable(library->functions, library->functions + library->export_count) ||
      !is_writable(library->names, library->names + library->export_count)) {
    return nullptr;
  }
  for (std::size_t place = 0; place < library->export_count; ++place) {
    if (!module.contains(reinterpret_cast<void*>(library->functions[place])) ||
        !module.contains(library->names[place])) {
      return nullptr;
    }
  }
  return library;
}

void wrap_kernels(const ElfW(Ehdr) * image, std::span<const std::byte> writable) {
  dl_phdr_info info{};
  info.dlpi_addr = reinterpret_cast<ElfW(Addr)>(image);
  info.dlpi_phdr = segments_of(image).data();
  info.dlpi_phnum = image->e_phnum;
  const Module module(info);
  QueryFunction query = nullptr;
  if (!bind(module, kQuerySymbol, query)) return;
  const Library* library = known_library(module, query, writable);
  if (library == nullptr) return report_unseen_dispatches(unknown_layout.id());
  Thunks* thunks = Thunks::create(library->export_count);
  if (thunks == nullptr || !keep_until_unloaded(image, thunks))
    return report_unseen_dispatches(no_thunks.id());
  for (std::size_t place = 0; place < library->export_count; ++place) {
    thunks->kernel(place).real = library->functions[place];
    thunks->kernel(place).identity = describe_kernel(library->names[place]);
    library->functions[place] = thunks->function(place);
  }
}

// Null unless the readable range starts an image that is linked at address zero.
const ElfW(Ehdr) * image_at(const void* address, std::size_t bytes) {
  const auto* image = static_cast<const ElfW(Ehdr)*>(address);
  if (bytes < sizeof(*image) || std::memcmp(image->e_ident, ELFMAG, SELFMAG) != 0 ||
      image->e_ident[EI_CLASS] != ELFCLASS64 || image->e_type != ET_DYN || image->e_phoff > bytes ||
      image->e_phnum * sizeof(ElfW(Phdr)) > bytes - image->e_phoff) {
    return nullptr;
  }
  const auto segments = segments_of(image);
  const auto first = std::ranges::find(segments, ElfW(Word){PT_LOAD}, &ElfW(Phdr)::p_type);
  return first != segments.end() && first->p_vaddr == 0 ? image : nullptr;
}

bool holds_relocated_data(const ElfW(Ehdr) * image, std::span<const std::byte> range) {
  return std::ranges::any_of(segments_of(image), [&](const ElfW(Phdr) & segment) {
    const std::byte* begin = reinterpret_cast<const std::byte*>(image) + segment.p_vaddr;
    return segment.p_type == PT_GNU_RELRO && begin >= range.data() &&
           begin < range.data() + range.size();
  });
}

int on_mprotect(void* address, std::size_t bytes, int access) {
  const std::span range(static_cast<const std::byte*>(address), bytes);
  if (access == PROT_READ && loading.has_code && holds_relocated_data(loading.image, range)) {
    const KeepErrno keep_errno;
    wrap_kernels(std::exchange(loading, {}).image, range);
  }
  const int result = mprotect(address, bytes, access);
  if (result != 0) {
    loading = {};
  } else if (access == PROT_READ) {
    loading = {.image = image_at(address, bytes)};
  } else if ((access & PROT_EXEC) != 0) {
    loading.has_code = loading.image != nullptr;
  }
  return result;
}

int on_munmap(void* address, std::size_t bytes) {
  if (address == loading.image) loading = {};
  for (Wrapped& place : std::span(wrapped).first(std::min(wrapped_so_far.load(), wrapped.size()))) {
    if (address == nullptr || place.image.load() != address) continue;
    place.thunks->destroy();
    place.image = nullptr;
  }
  return munmap(address, bytes);
}

}  // namespace

void observe_executables(const char* file_name) {
  for_each_module([&](const Module& module) {
    if (std::strstr(module.path(), file_name) == nullptr) return false;
    module.for_each_slot([&](std::string_view symbol, void** slot) {
      if (symbol == "mprotect") module.write_slot(slot, reinterpret_cast<void*>(on_mprotect));
      if (symbol == "munmap") module.write_slot(slot, reinterpret_cast<void*>(on_munmap));
    });
    return false;
  });
}

}  // namespace lmprof::probe::iree
