// Decodes the relocations that Android's linker packs as "APS2": signed LEB128 numbers, in groups
// that share fields.
#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>

namespace lmprof::probe {

inline constexpr std::int64_t kPackedRelocationsTag = 0x60000011;
inline constexpr std::int64_t kPackedRelocationsSizeTag = 0x60000012;

template <class Visit>
void for_each_packed_relocation(std::string_view bytes, Visit visit) {
  if (!bytes.starts_with("APS2")) return;
  bytes.remove_prefix(4);
  bool is_cut = false;
  const auto number = [&] {
    std::uint64_t value = 0;
    for (unsigned shift = 0; !bytes.empty() && shift < 64;) {
      const auto byte = static_cast<unsigned char>(bytes.front());
      bytes.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if (byte < 0x80)
        return (byte & 0x40) != 0 && shift < 64 ? value | ~std::uint64_t{0} << shift : value;
    }
    is_cut = true;
    return value;
  };

  std::uint64_t left = number();
  Elf64_Rela relocation{.r_offset = number()};
  // The sum is unsigned, so that an overflow wraps and is not undefined.
  const auto add_to_addend = [&] {
    relocation.r_addend =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(relocation.r_addend) + number());
  };
  while (left > 0 && !is_cut) {
    const std::uint64_t count = number();
    const std::uint64_t flags = number();
    const bool shares_info = (flags & 1) != 0;
    const bool shares_step = (flags & 2) != 0;
    const bool shares_addend = (flags & 4) != 0;
    const bool has_addend = (flags & 8) != 0;
    if (count > left) return;
    const std::uint64_t step = shares_step ? number() : 0;
    if (shares_info) relocation.r_info = number();
    if (has_addend && shares_addend) add_to_addend();
    if (!has_addend) relocation.r_addend = 0;
    for (std::uint64_t index = 0; index < count; ++index, --left) {
      relocation.r_offset += shares_step ? step : number();
      if (!shares_info) relocation.r_info = number();
      if (has_addend && !shares_addend) add_to_addend();
      if (is_cut) return;
      visit(relocation);
    }
  }
}

}  // namespace lmprof::probe
