#include "probe/hooks/packed_relocations.h"

#include <gmock/gmock.h>

namespace lmprof::probe {
namespace {

using Found = std::vector<std::array<std::int64_t, 3>>;

Found unpack(std::string_view bytes) {
  Found found;
  for_each_packed_relocation(bytes, [&](const Elf64_Rela& relocation) {
    found.push_back({static_cast<std::int64_t>(relocation.r_offset),
                     static_cast<std::int64_t>(relocation.r_info), relocation.r_addend});
  });
  return found;
}

// Three in all, from 0x100. Two share their step and their info, and have addends of 5 and 3. Then
// a slot of symbol 1, 16 bytes back.
constexpr std::string_view kPacked{
    "APS2\x03\x80\x02"
    "\x02\x0b\x08\x08\x05\x7e"
    "\x01\x00\x70\x86\x80\x80\x80\x10",
    21};

TEST(PackedRelocations, GroupsShareTheirFields) {
  EXPECT_EQ(unpack(kPacked), (Found{{0x108, 8, 5}, {0x110, 8, 3}, {0x100, 0x100000006, 0}}));
}

TEST(PackedRelocations, ACutTableGivesOnlyWholeOnes) {
  EXPECT_EQ(unpack(kPacked.substr(0, 19)).size(), 2);
}

}  // namespace
}  // namespace lmprof::probe
