#include "probe/hooks/module.h"

#include <gtest/gtest.h>

#include "probe/runtime/mappings.h"

namespace lmprof::probe {
namespace {

int protection_of(const void* memory) {
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  int protection = -1;
  for_each_mapping([&](const MappedRange& mapping) {
    if (mapping.range.overlaps({address, address + 1})) protection = mapping.protection;
  });
  return protection;
}

// As Android loads a library for 4 KiB pages on a device with 16 KiB ones: code and slots in one
// page, which may hold data too.
TEST(Module, KeepsTheProtectionOfAPageThatSegmentsShare) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t part = page / 4;
  const std::array<ElfW(Phdr), 3> segments = {
      {{.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_memsz = part, .p_align = part},
       {.p_type = PT_LOAD,
        .p_flags = PF_R | PF_W,
        .p_vaddr = part,
        .p_memsz = part,
        .p_align = part},
       {.p_type = PT_GNU_RELRO, .p_vaddr = part, .p_memsz = 3 * part}}};
  for (const int protection : {PROT_READ | PROT_EXEC, PROT_READ | PROT_WRITE | PROT_EXEC}) {
    void* memory = mmap(nullptr, page, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const Module module(
        dl_phdr_info{reinterpret_cast<ElfW(Addr)>(memory), "", segments.data(), segments.size()});
    auto** slot = reinterpret_cast<void**>(static_cast<char*>(memory) + part);
    EXPECT_TRUE(module.write_slot(slot, memory));
    EXPECT_EQ(*slot, memory);
    EXPECT_EQ(protection_of(memory), protection);
    munmap(memory, page);
  }
}

}  // namespace
}  // namespace lmprof::probe
