// Searches a library's memory. A virtual table is found from its class's name, as the Itanium C++
// ABI links them: the type's information points to the name, and the table to that information.
#include "probe/engines/litert/image.h"

#include <algorithm>
#include <cstring>

namespace lmprof::probe::litert {

Image::Image(const void* any_address) {
  auto take_if_holding = [&](const dl_phdr_info& info) {
    const std::span segments(info.dlpi_phdr, info.dlpi_phnum);
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(any_address) - info.dlpi_addr;
    if (std::ranges::none_of(segments, [&](const ElfW(Phdr) & segment) {
          return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
        }))
      return 0;
    base_ = info.dlpi_addr;
    segments_ = segments;
    return 1;
  };
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* visit) {
        return (*static_cast<decltype(take_if_holding)*>(visit))(*info);
      },
      &take_if_holding);
  for (const ElfW(Phdr) & segment : segments_) {
    if (segment.p_type == PT_GNU_RELRO && segment.p_vaddr % sizeof(void*) == 0)
      constants_ = {reinterpret_cast<void**>(base_ + segment.p_vaddr),
                    segment.p_filesz / sizeof(void*)};
  }
}

// Strings lie before the tables for unwinding, and the code after them. Leaving the code out keeps
// most of the file from being read.
const char* Image::find_string(std::string_view text, const char* after) const {
  const auto unwinding = std::ranges::find(segments_, ElfW(Word){PT_GNU_EH_FRAME},
                                           [](const auto& segment) { return segment.p_type; });
  if (unwinding == segments_.end()) return nullptr;
  const char* end = reinterpret_cast<const char*>(base_ + unwinding->p_vaddr);
  for (const ElfW(Phdr) & segment : segments_) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_R) == 0 ||
        unwinding->p_vaddr - segment.p_vaddr >= segment.p_filesz)
      continue;
    const char* begin =
        after != nullptr ? after + 1 : reinterpret_cast<const char*>(base_ + segment.p_vaddr);
    return static_cast<const char*>(
        memmem(begin, static_cast<std::size_t>(end - begin), text.data(), text.size() + 1));
  }
  return nullptr;
}

void** Image::find_pointer(const void* target, void** after) const {
  void** const end = constants_.data() + constants_.size();
  void** const found = std::find(after != nullptr ? after + 1 : constants_.data(), end, target);
  return found != end ? found : nullptr;
}

// The same letters may also end another string, such as the name of a symbol.
void** Image::pointer_to_string(std::string_view text) const {
  for (const char* string = find_string(text); string != nullptr;
       string = find_string(text, string)) {
    if (void** pointer = find_pointer(string)) return pointer;
  }
  return nullptr;
}

bool Image::is_code(const void* address) const {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base_;
  return std::ranges::any_of(segments_, [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           offset - segment.p_vaddr < segment.p_memsz;
  });
}

std::span<void*> Image::methods_of(std::string_view type) const {
  void** const name = pointer_to_string(type);
  if (name == nullptr) return {};
  void** const end = constants_.data() + constants_.size();
  // A derived class's information points to it too, but has no offset of zero before that.
  for (void** mention = find_pointer(name - 1, constants_.data()); mention != nullptr;
       mention = find_pointer(name - 1, mention)) {
    if (mention[-1] != nullptr) continue;
    return {mention + 1,
            std::find_if(mention + 1, end, [&](const void* entry) { return !is_code(entry); })};
  }
  return {};
}

}  // namespace lmprof::probe::litert
