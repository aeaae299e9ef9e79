// Walks CPython's list of threads and a thread's chain of frames, with process_vm_readv.
#include "record/samples/python_stacks.h"

#include <sys/uio.h>

#include <cstring>
#include <filesystem>

#include "record/common/process_tree.h"
#include "sensors/files.h"
#include "symbols/symbol_table.h"

namespace lmprof::record {
namespace {

using enum PythonLayout::Field;

constexpr std::size_t kDeepestPythonStack = 256;

bool read_remote(int pid, std::uint64_t address, void* target, std::size_t bytes) {
  const iovec here{target, bytes};
  const iovec there{reinterpret_cast<void*>(address), bytes};
  return process_vm_readv(pid, &here, 1, &there, 1, 0) == static_cast<ssize_t>(bytes);
}

// Zero if it can't be read.
std::uint64_t remote_word(int pid, std::uint64_t address) {
  std::uint64_t word = 0;
  return read_remote(pid, address, &word, sizeof(word)) ? word : 0;
}

template <class Value>
Value value_at(const std::byte* bytes, std::uint64_t offset) {
  Value value{};
  std::memcpy(&value, bytes + offset, sizeof(value));
  return value;
}

// A thread's frames lie side by side, so one system call for a block gets dozens of them.
class RemoteBlocks {
 public:
  explicit RemoteBlocks(int pid) : pid_(pid) {}

  // `address` is aligned to the value. Zero if it can't be read.
  template <class Value>
  Value get(std::uint64_t address) {
    const std::uint64_t start = address - address % kBytes;
    if (start != start_) start_ = read_remote(pid_, start, block_.data(), kBytes) ? start : 0;
    return start_ != 0 && address % sizeof(Value) == 0
               ? value_at<Value>(block_.data(), address - start)
               : Value{};
  }

 private:
  static constexpr std::size_t kBytes = 4096;
  int pid_;
  std::uint64_t start_ = 0;
  std::array<std::byte, kBytes> block_;
};

// The words of a variable, as the file has them before the program runs.
std::vector<std::uint64_t> initial_words(const symbols::ElfImage& image, std::uint64_t address,
                                         std::size_t count) {
  for (const symbols::Segment& segment : image.segments()) {
    if (segment.type == symbols::Segment::kLoad && address - segment.address < segment.file_bytes)
      return image.items<std::uint64_t>(address - segment.address + segment.offset, count);
  }
  return {};
}

std::optional<PythonLayout> layout_of(const symbols::ElfImage& image, std::uint64_t runtime) {
  const std::optional<std::uint64_t> version_address =
      symbols::exported_variable(image, "Py_Version");
  const auto version =
      version_address ? initial_words(image, *version_address, 1) : std::vector<std::uint64_t>();
  if (version.empty() || version[0] >> 24 != 3) return std::nullopt;
  const auto* found = std::ranges::find(kPythonLayouts, static_cast<int>(version[0] >> 16 & 0xff),
                                        &PythonLayout::minor_version);
  if (found == kPythonLayouts.end()) return std::nullopt;
  PythonLayout layout = *found;
  if (!layout.describes_itself()) return layout;
  constexpr std::size_t kWords = 64;
  const std::vector<std::uint64_t> described = initial_words(image, runtime, kWords);
  // A build without the GIL has larger objects.
  if (described.size() < kWords || described[kPythonFreeThreaded / 8] != 0) return std::nullopt;
  for (std::uint64_t& offset : layout.offsets) offset = described[offset / 8];
  return layout;
}

// The last number of the NSpid line is the id in the innermost namespace.
std::uint64_t own_tid_of(int pid, int tid) {
  const std::string status =
      sensors::text_or_empty(folder_of_process(pid) / "task" / std::to_string(tid) / "status");
  const std::size_t line = status.find("\nNSpid:");
  if (line == std::string::npos) return tid;
  return std::strtoull(&status[status.rfind('\t', status.find('\n', line + 1))], nullptr, 10);
}

}  // namespace

std::optional<PythonStacks> PythonStacks::find(const symbols::ElfImage& image, std::uint64_t bias) {
  const std::optional<Address> runtime = symbols::exported_variable(image, "_PyRuntime");
  const std::optional<Address> code_type = symbols::exported_variable(image, "PyCode_Type");
  const std::optional<PythonLayout> layout =
      runtime && code_type ? layout_of(image, *runtime) : std::nullopt;
  if (!layout) return std::nullopt;
  PythonStacks stacks;
  stacks.layout_ = *layout;
  stacks.runtime_ = *runtime + bias;
  stacks.code_type_ = *code_type + bias;
  return stacks;
}

PythonStacks::Address PythonStacks::field(Address object, PythonLayout::Field name) const {
  return remote_word(pid_, object + layout_.offsets[name]);
}

PythonStacks::ThreadState PythonStacks::find_thread(int tid) const {
  const std::uint64_t own_tid = own_tid_of(pid_, tid);
  int steps_left = 4096;  // a list that changes meanwhile could lead in a circle
  for (Address interpreter = field(runtime_, kFirstInterpreter);
       interpreter != 0 && --steps_left > 0; interpreter = field(interpreter, kNextInterpreter)) {
    for (Address thread = field(interpreter, kFirstThread); thread != 0 && --steps_left > 0;
         thread = field(thread, kNextThread)) {
      if (field(thread, kThreadId) == own_tid && field(thread, kCurrentFrame) != 0)
        return {thread, own_tid};
    }
  }
  return {0, own_tid};
}

std::vector<PythonStacks::Address> PythonStacks::read_codes(const ThreadState& thread) const {
  if (field(thread.address, kThreadId) != thread.own_tid) return {};
  Address frame = field(thread.address, kCurrentFrame);
  if (layout_.frame_in_cframe >= 0) frame = remote_word(pid_, frame + layout_.frame_in_cframe);
  RemoteBlocks memory(pid_);
  std::vector<Address> codes;
  for (std::size_t depth = 0; frame != 0 && depth < kDeepestPythonStack; ++depth) {
    constexpr Address kTagBits = 3;
    if (memory.get<std::uint8_t>(frame + layout_.offsets[kFramesOwner]) < kPythonOwnedByC)
      codes.push_back(memory.get<Address>(frame + layout_.offsets[kFramesCode]) & ~kTagBits);
    frame = memory.get<Address>(frame + layout_.offsets[kCallersFrame]);
  }
  return codes;
}

// Empty unless all are code objects that have not been freed.
std::vector<PythonStacks::CodeKey> PythonStacks::read_keys(std::span<const Address> codes) const {
  const auto& offsets = layout_.offsets;
  const std::size_t size =
      std::max({offsets[kQualifiedName], offsets[kFileName], offsets[kFirstLine]}) + 8;
  std::vector<iovec> there;
  for (const Address code : codes) there.push_back({reinterpret_cast<void*>(code), size});
  std::vector<std::byte> objects(codes.size() * size);
  const iovec here{objects.data(), objects.size()};
  if (process_vm_readv(pid_, &here, 1, there.data(), there.size(), 0) != std::ssize(objects))
    return {};
  std::vector<CodeKey> keys;
  for (std::size_t place = 0; place < codes.size(); ++place) {
    const std::byte* object = &objects[place * size];
    // Freeing leaves an object as it was, but for its count of references. That becomes zero, and
    // then a pointer of the allocator's.
    const bool is_alive =
        value_at<std::uint32_t>(object, 0) != 0 && value_at<std::uint16_t>(object, 4) == 0;
    if (!is_alive || value_at<Address>(object, kPythonType) != code_type_) return {};
    keys.push_back({value_at<Address>(object, offsets[kQualifiedName]),
                    value_at<Address>(object, offsets[kFileName]),
                    value_at<std::int32_t>(object, offsets[kFirstLine])});
  }
  return keys;
}

// In UTF-8. Empty if it can't be read.
std::string PythonStacks::read_string(Address object) const {
  const std::uint64_t length = remote_word(pid_, object + kPythonStringLength);
  const std::uint64_t state = remote_word(pid_, object + kPythonStringState);
  const std::size_t width = state >> 2 & 7;
  const bool is_compact = (state & 1 << 5) != 0;
  const bool is_ascii = (state & 1 << 6) != 0;
  if (!is_compact || length > 4096 || width > sizeof(char32_t)) return {};
  std::string bytes(length * width, '\0');
  const Address start = object + (is_ascii ? layout_.ascii_header : layout_.unicode_header);
  if (!read_remote(pid_, start, bytes.data(), bytes.size())) return {};
  if (is_ascii) return bytes;
  std::u32string characters(length, U'\0');
  for (std::size_t place = 0; place < length; ++place) {
    char32_t& character = characters[place];
    std::memcpy(&character, &bytes[place * width], width);
    // Python keeps the bytes of a path that are not UTF-8 as surrogates.
    if ((character >= 0xd800 && character < 0xe000) || character > 0x10ffff) character = U'?';
  }
  return std::filesystem::path(characters).string();
}

// Null if the code was freed meanwhile.
const Function* PythonStacks::function_of(Address code, const CodeKey& key, Functions& functions) {
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  const std::string name = read_string(key.name);
  const std::string file = read_string(key.file);
  // The strings of freed code could be any text of the program's by now, even a prompt.
  if (name.empty() || read_keys({&code, 1}) != std::vector{key}) return nullptr;
  constexpr std::size_t kMaxKnown = 1 << 16;
  if (known_.size() == kMaxKnown) known_.clear();
  return known_[key] = file.find("/_lmprof/") != std::string::npos
                           ? functions.probe
                           : functions.intern({name, file.substr(file.rfind('/') + 1)});
}

std::vector<const Function*> PythonStacks::read_once(const ThreadState& thread,
                                                     Functions& functions) {
  const std::vector<Address> codes = read_codes(thread);
  std::vector<const Function*> stack;
  for (const CodeKey& key : read_keys(codes)) {
    stack.push_back(function_of(codes[stack.size()], key, functions));
    if (stack.back() == nullptr) return {};
  }
  return stack;
}

std::vector<const Function*> PythonStacks::read(int pid, int tid, Functions& functions) {
  if (std::exchange(pid_, pid) != pid)
    thread_states_.clear();  // this is the copy in a fork's child
  ThreadState& thread = thread_states_[tid];
  constexpr int kTries = 3;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    if (thread.address == 0 || attempt == kTries - 1) thread = find_thread(tid);
    if (thread.address == 0) break;
    if (std::vector<const Function*> stack = read_once(thread, functions); !stack.empty())
      return stack;
  }
  return {};
}

}  // namespace lmprof::record
