// A program that `doctor` inspects, or a table of Android's packed relocations.
#include "fuzz/input.h"
#include "probe/hooks/packed_relocations.h"
#include "record/doctor/elf_file.h"

namespace lmprof::fuzz {

void try_input(std::string_view input) {
  // A few bytes may rightly stand for any number of relocations.
  struct SeenEnough {};
  try {
    int left = 1000;
    probe::for_each_packed_relocation(input, [&](const Elf64_Rela&) {
      if (--left == 0) throw SeenEnough();
    });
  } catch (const SeenEnough&) {
  }

  const auto file = record::ElfFile::read(MemoryFile(input).path());
  if (!file) return;
  std::size_t name_bytes = 0;
  for (const std::string& name : file->needed) name_bytes += name.size();
  for (const std::string& name : file->slots) name_bytes += name.size();
  require(name_bytes <= 2 * input.size(), "the names take memory in proportion to the file");
}

}  // namespace lmprof::fuzz
