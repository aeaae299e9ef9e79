// Walks a GGUF header. Every count in it has a limit, so a damaged one costs little.
#include "engines/ggml/gguf.h"

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <stdexcept>

namespace lmprof::engines::ggml {
namespace {

// By ggml_type. The gaps are types that were withdrawn, or that no weight has.
constexpr std::array kTensorTypes = {
    "f32",     "f16",   "q4_0",   "q4_1",  "",      "",       "q5_0", "q5_1",    "q8_0",
    "",        "q2_K",  "q3_K",   "q4_K",  "q5_K",  "q6_K",   "q8_K", "iq2_xxs", "iq2_xs",
    "iq3_xxs", "iq1_s", "iq4_nl", "iq3_s", "iq2_s", "iq4_xs", "i8",   "i16",     "i32",
    "i64",     "f64",   "iq1_m",  "bf16",  "",      "",       "",     "tq1_0",   "tq2_0",
    "",        "",      "",       "mxfp4", "nvfp4", "q1_0"};

class GgufReader {
 public:
  explicit GgufReader(const std::string& path) : path_(path), file_(path, std::ios::binary) {
    if (!file_) refuse(std::string(std::strerror(errno)) + ". Check the path");
  }

  GgufHeader read() {
    constexpr std::uint64_t kMagic = 0x46554747;
    constexpr std::uint64_t kMaxEntries = 1 << 16;
    if (integer(4) != kMagic)
      refuse("it is no GGUF file. Give the file that the engine would load");
    if (const std::uint64_t version = integer(4); version < 2 || version > 3)
      refuse("it has a version or a byte order that lmprof doesn't know. Convert it again");
    const std::uint64_t tensors = count(kMaxEntries);
    GgufHeader header;
    for (std::uint64_t keys = count(kMaxEntries); keys > 0; --keys) read_key(header);
    while (header.tensors.size() < tensors) {
      GgufHeader::Tensor& tensor = header.tensors.emplace_back(GgufHeader::Tensor{text()});
      const std::uint64_t rank = integer(4);
      if (rank > 4) refuse(kDamaged);
      while (tensor.dims.size() < rank)
        tensor.dims.push_back(static_cast<double>(count(1ULL << 32)));
      const std::uint64_t type = integer(4);
      if (type >= kTensorTypes.size() || *kTensorTypes[type] == '\0')
        refuse("it has weights of type " + std::to_string(type) + ", which lmprof doesn't know");
      tensor.type = kTensorTypes[type];
      integer(8);  // where its data lies
    }
    return header;
  }

 private:
  enum ValueType : std::uint8_t { kFloat = 6, kText = 8, kList = 9, kDouble = 12 };
  static constexpr char kDamaged[] = "its header is cut short or damaged. Download it again";

  [[noreturn]] void refuse(const std::string& cause) const {
    throw std::runtime_error("can't read " + path_ + ": " + cause + ".");
  }

  std::uint64_t integer(std::size_t bytes) {
    std::uint64_t value = 0;
    if (!file_.read(reinterpret_cast<char*>(&value), static_cast<std::streamsize>(bytes)))
      refuse(kDamaged);
    return value;
  }

  std::uint64_t count(std::uint64_t most) {
    const std::uint64_t value = integer(8);
    if (value > most) refuse(kDamaged);
    return value;
  }

  // Only its start is kept, since a tokenizer's text may be megabytes.
  std::string text() {
    const std::uint64_t length = count(1 << 30);
    std::string start(std::min<std::uint64_t>(length, 128), '\0');
    file_.read(start.data(), std::ssize(start));
    if (length > start.size()) file_.ignore(static_cast<std::streamsize>(length - start.size()));
    return start;
  }

  // Signed integers are read as unsigned, since no size is negative.
  double number(std::uint64_t type) {
    constexpr std::array<std::size_t, 13> kBytes = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (type >= kBytes.size() || kBytes[type] == 0) refuse(kDamaged);
    const std::uint64_t bits = integer(kBytes[type]);
    return type == kFloat    ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
           : type == kDouble ? std::bit_cast<double>(bits)
                             : static_cast<double>(bits);
  }

  void read_key(GgufHeader& header) {
    constexpr std::uint64_t kLongestKept = 1024;
    const std::string key = text();
    std::uint64_t type = integer(4);
    std::uint64_t items = 1;
    if (type == kList) {
      type = integer(4);
      items = count(1 << 24);
    }
    for (std::uint64_t item = 0; item < items; ++item) {
      if (type == kText) {
        std::string value = text();
        if (key == "general.architecture") header.architecture = std::move(value);
      } else if (const double value = number(type); items <= kLongestKept) {
        header.numbers[key].push_back(value);
      }
    }
  }

  std::string path_;
  std::ifstream file_;
};

}  // namespace

GgufHeader read_gguf_header(const std::string& path) { return GgufReader(path).read(); }

}  // namespace lmprof::engines::ggml
