// The memory of another process, and the symbols that its loaded modules export. They are read from
// memory, since an upgrade may have replaced the files of a server that has run for long.
#pragma once

#include <elf.h>

#include <optional>
#include <span>

#include "posix/descriptor.h"
#include "record/common/process_maps.h"

namespace lmprof::record {

class ProcessMemory {
 public:
  // It takes the same rights as ptrace. If those are lacking, is_open() is false.
  explicit ProcessMemory(pid_t pid);

  bool is_open() const { return file_.is_open(); }
  pid_t pid() const { return pid_; }
  const std::vector<ProcessMapping>& mappings() const { return mappings_; }
  // Both give null if there is none.
  const ProcessMapping* mapping_at(std::uint64_t address) const;
  const ProcessMapping* code_of(std::string_view start_of_file_name) const;

  // Zeros if the memory can't be read.
  template <class Value>
  Value read(std::uint64_t address) const {
    Value value{};
    pread(file_.get(), static_cast<void*>(&value), sizeof(value), static_cast<off_t>(address));
    return value;
  }
  // Up to 511 bytes.
  std::string text(std::uint64_t address) const;
  bool write(std::uint64_t address, std::span<const std::byte> bytes) const;

 private:
  pid_t pid_;
  posix::Descriptor file_;
  std::vector<ProcessMapping> mappings_;
};

class RemoteModule {
 public:
  // No value unless the mapping is part of an ELF module for this processor.
  static std::optional<RemoteModule> around(const ProcessMemory& memory,
                                            const ProcessMapping* mapping);

  // The address of an exported symbol, or 0.
  std::uint64_t find(std::string_view symbol) const;
  // The address of so many unused bytes between the end of its code and that of the page, or 0.
  std::uint64_t room_after_code(std::size_t bytes) const;

 private:
  const ProcessMemory* memory_ = nullptr;
  std::uint64_t bias_ = 0;
  std::vector<Elf64_Phdr> segments_;
  std::uint64_t symbols_ = 0;
  std::uint64_t names_ = 0;
  std::uint64_t hash_table_ = 0;
};

}  // namespace lmprof::record
