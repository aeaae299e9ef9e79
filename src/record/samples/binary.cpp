// Opens a mapped file as its process sees it, and looks addresses up in its symbols and .eh_frame.
#include "record/samples/binary.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "record/common/process_tree.h"

namespace lmprof::record {
namespace {

posix::Descriptor open_to_read(const std::string& path) {
  return posix::Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

// The kernel gives every 64-bit process the same vDSO, so a copy of the recorder's own will do.
posix::Descriptor copy_of_vdso(std::uint64_t bytes) {
  posix::Descriptor file(static_cast<int>(syscall(SYS_memfd_create, "vdso", 1 /* MFD_CLOEXEC */)));
  const auto* vdso = reinterpret_cast<const void*>(getauxval(AT_SYSINFO_EHDR));
  return write(file.get(), vdso, bytes) > 0 ? std::move(file) : posix::Descriptor();
}

std::pair<std::int64_t, std::int64_t> time_modified(const symbols::ElfImage& image) {
  struct stat status {};
  fstat(image.descriptor(), &status);
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

Binary::Binary(const perf::CodeMapped& mapped, Functions& functions)
    : path_(mapped.path),
      name_(path_.substr(path_.rfind('/') + 1)),
      inode_(mapped.inode),
      mapped_bytes_(mapped.bytes),
      functions_(&functions) {}

posix::Descriptor Binary::open_file(int pid) const {
  if (path_ == "[vdso]") return copy_of_vdso(mapped_bytes_);
  // The first finds a container's files, and the second those of a process that has ended.
  for (const std::string& path : {(folder_of_process(pid) / "root").string() + path_, path_}) {
    posix::Descriptor file = open_to_read(path);
    struct stat status {};
    // overlayfs keeps the number of a layer in the high bits.
    if (fstat(file.get(), &status) == 0 &&
        static_cast<std::uint32_t>(status.st_ino) == static_cast<std::uint32_t>(inode_))
      return file;
  }
  return {};
}

const symbols::ElfImage* Binary::image(int pid) {
  if (!contents_) {
    contents_ = std::make_unique<Contents>();
    contents_->image = symbols::ElfImage::read(open_file(pid));
    if (contents_->image) contents_->modified = time_modified(*contents_->image);
  }
  return contents_->image ? &*contents_->image : nullptr;
}

bool Binary::was_rewritten() const {
  return contents_ &&
         (!contents_->image || time_modified(*contents_->image) != contents_->modified);
}

std::uint64_t Binary::load_bias(std::uint64_t address, std::uint64_t bytes,
                                std::uint64_t offset) const {
  std::uint64_t bias = address - offset;
  if (!contents_->image) return bias;
  // Segments may share a page, so the mapping's is the one of which it holds most.
  std::uint64_t most = 0;
  for (const symbols::Segment& segment : contents_->image->segments()) {
    const std::uint64_t begin = std::max(offset, segment.offset);
    const std::uint64_t end = std::min(offset + bytes, segment.offset + segment.file_bytes);
    if (!segment.is_code() || end <= begin + most) continue;
    most = end - begin;
    bias = address - offset + segment.offset - segment.address;
  }
  return bias;
}

void Binary::read_tables() {
  Contents& contents = *contents_;
  contents.rules = frame_rules_of(*contents.image);
  contents.build_id = contents.image->build_id();
  // Where distributions install the symbols that they strip.
  contents.debug_file = symbols::ElfImage::read(open_to_read(
      "/usr/lib/debug/.build-id/" + std::string(contents.build_id).insert(2, "/") + ".debug"));
  contents.symbols.emplace(contents.debug_file ? *contents.debug_file : *contents.image);
}

// .eh_frame_hdr lists where each function starts, even in a stripped file.
std::uint64_t Binary::start_of_function(std::uint64_t address) {
  Contents& contents = *contents_;
  for (const symbols::Segment& segment : contents.image->segments()) {
    if (segment.type != symbols::Segment::kUnwindIndex || contents.index_address != 0) continue;
    contents.index_address = segment.address;
    // Its version, and the encodings that every linker uses. The third word is the count.
    constexpr std::uint32_t kUsualForm = 0x3b031b01;
    const auto header = contents.image->items<std::uint32_t>(segment.offset, 3);
    if (header.size() == 3 && header[0] == kUsualForm)
      contents.index = contents.image->items<IndexEntry>(segment.offset + 12, header[2]);
  }
  const auto start = [&](const IndexEntry& entry) {
    return contents.index_address + entry.function;
  };
  const auto after = std::ranges::upper_bound(contents.index, address, {}, start);
  return after != contents.index.begin() ? start(after[-1]) : address;
}

Code Binary::look_up(std::uint64_t address) {
  Contents& contents = *contents_;
  if (!contents.image) return {functions_->intern({"(code in " + name_ + ")", name_})};
  if (!contents.symbols) read_tables();
  Code code{functions_->probe, contents.rules(address)};
  if (name_.starts_with("liblmprof-")) return code;
  Function function{contents.symbols->function_at(address), name_};
  if (function.name.empty()) {
    const std::uint64_t start = code.rule ? start_of_function(address) : address;
    function.name = contents.symbols->function_at(start);
    if (function.name.empty()) function = {"", name_, contents.build_id, start};
  }
  code.function = functions_->intern(std::move(function));
  return code;
}

const Code& Binary::code_at(std::uint64_t address, int pid) {
  image(pid);
  std::unordered_map<std::uint64_t, Code>& known = contents_->known;
  if (const auto found = known.find(address); found != known.end()) return found->second;
  constexpr std::size_t kMaxKnown = 1 << 15;
  if (known.size() == kMaxKnown) known.clear();
  return known.emplace(address, look_up(address)).first->second;
}

}  // namespace lmprof::record
