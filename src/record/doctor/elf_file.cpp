// Reads an ELF file's loader, needed libraries and imported symbols from its program headers.
#include "record/doctor/elf_file.h"

#include <elf.h>

#include <cstring>
#include <fstream>
#include <map>

namespace lmprof::record {
namespace {

// Reads parts of a file that may be damaged. A read beyond the end gives zeros.
class Image {
 public:
  Image(const std::filesystem::path& path, std::uint64_t bytes)
      : file_(path, std::ios::binary), bytes_(bytes) {}

  template <class Item>
  std::vector<Item> items(std::uint64_t offset, std::uint64_t count) {
    constexpr std::uint64_t kMaxBytes = 64 << 20;
    std::vector<Item> found(std::min(count, std::min(bytes_, kMaxBytes) / sizeof(Item) + 1));
    file_.clear();
    file_.seekg(static_cast<std::streamoff>(offset));
    file_.read(reinterpret_cast<char*>(found.data()),
               static_cast<std::streamsize>(found.size() * sizeof(Item)));
    return found;
  }

  std::string text(std::uint64_t offset) {
    // In a sound file, all names together are smaller than the file. Stopping there bounds the work
    // on a damaged one.
    if (text_bytes_ > bytes_) return {};
    const std::vector<char> bytes = items<char>(offset, 4096);
    std::string name(bytes.data(), strnlen(bytes.data(), bytes.size()));
    text_bytes_ += name.size();
    return name;
  }

 private:
  std::ifstream file_;
  std::uint64_t bytes_;
  std::uint64_t text_bytes_ = 0;
};

std::uint64_t offset_of(std::uint64_t address, const std::vector<Elf64_Phdr>& segments) {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
      return address - segment.p_vaddr + segment.p_offset;
  }
  return 0;
}

void read_dynamic(Image& image, const std::vector<Elf64_Phdr>& segments, const Elf64_Phdr& dynamic,
                  ElfFile& file) {
  std::multimap<std::int64_t, std::uint64_t> entries;
  for (const Elf64_Dyn& entry : image.items<Elf64_Dyn>(
           dynamic.p_offset, std::min<std::uint64_t>(dynamic.p_filesz / sizeof(Elf64_Dyn), 4096))) {
    if (entry.d_tag == DT_NULL) break;
    entries.emplace(entry.d_tag, entry.d_un.d_val);
  }
  const auto value = [&](std::int64_t tag) {
    return entries.contains(tag) ? entries.find(tag)->second : 0;
  };
  const std::uint64_t strings = offset_of(value(DT_STRTAB), segments);
  const std::uint64_t symbols = offset_of(value(DT_SYMTAB), segments);
  for (const auto& [tag, place] : entries) {
    if (tag == DT_NEEDED) file.needed.push_back(image.text(strings + place));
    if (tag == DT_RUNPATH || tag == DT_RPATH) file.search_path = image.text(strings + place);
  }
  std::set<std::uint64_t> indexes;
  for (const auto& [table, size] : {std::pair{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}}) {
    for (const Elf64_Rela& relocation : image.items<Elf64_Rela>(offset_of(value(table), segments),
                                                                value(size) / sizeof(Elf64_Rela))) {
      indexes.insert(ELF64_R_SYM(relocation.r_info));
    }
  }
  for (const std::uint64_t index : indexes) {
    file.slots.insert(image.text(
        strings + image.items<Elf64_Sym>(symbols + index * sizeof(Elf64_Sym), 1)[0].st_name));
  }
}

}  // namespace

std::optional<ElfFile> ElfFile::read(const std::filesystem::path& path) {
  std::error_code error;
  const std::uint64_t bytes = std::filesystem::file_size(path, error);
  if (error) return std::nullopt;
  Image image(path, bytes);
  const Elf64_Ehdr header = image.items<Elf64_Ehdr>(0, 1)[0];
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
    return std::nullopt;
  ElfFile file{.machine = header.e_machine};
  const std::vector<Elf64_Phdr> segments =
      image.items<Elf64_Phdr>(header.e_phoff, std::min<int>(header.e_phnum, 256));
  bool has_dynamic = false;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_INTERP) file.interpreter = image.text(segment.p_offset);
    if (segment.p_type != PT_DYNAMIC || has_dynamic) continue;
    has_dynamic = true;
    read_dynamic(image, segments, segment, file);
  }
  return file;
}

}  // namespace lmprof::record
