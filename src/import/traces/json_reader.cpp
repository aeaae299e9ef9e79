// Runs RapidJSON over a masked view of the file, so that it checks only the JSON's structure.
#include "import/traces/json_reader.h"

#include <rapidjson/reader.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "import/errors.h"
#include "trace/limits.h"

namespace lmprof::import {
namespace {

// What RapidJSON is shown in place of each byte. Profilers write `inf`, raw line breaks and invalid
// escapes, all of which it would reject. So it sees punctuation as it is, any white space as ' ',
// an escape as 'e' and any other word as '0', and checks only the structure.
constexpr std::array<char, 256> kShownAs = [] {
  std::array<char, 256> shown{};
  for (std::size_t byte = 0; byte < shown.size(); ++byte) shown[byte] = byte <= ' ' ? ' ' : '0';
  for (const char mark : std::string_view("{}[]:,\"")) shown[mark] = mark;
  shown['\\'] = 'e';
  return shown;
}();

[[noreturn]] void refuse_value(const InputFile& input, std::size_t limit, std::string_view unit) {
  refuse_past_limit("the JSON value at " + input.describe(input.offset()), limit, unit,
                    "Remove it from the file.");
}

std::string_view expected_instead_of(rapidjson::ParseErrorCode error) {
  switch (error) {
    case rapidjson::kParseErrorObjectMissName:
      return "a key in double quotes";
    case rapidjson::kParseErrorObjectMissColon:
      return "':'";
    case rapidjson::kParseErrorObjectMissCommaOrCurlyBracket:
      return "',' or '}'";
    case rapidjson::kParseErrorArrayMissCommaOrSquareBracket:
      return "',' or ']'";
    default:
      return "a value";
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): RapidJSON chooses the methods' names

// RapidJSON's view of the file, from the start of one value.
class JsonReader::Stream {
 public:
  using Ch = char;

  Stream(InputFile& input, Mode mode) : input_(&input), mode_(mode) { look_ahead(1); }

  // These two run for every token, and calling them would cost a tenth of the whole conversion.
  [[gnu::always_inline]] char Peek() {
    if (place_ >= text_.size() && !read_more()) return '\0';
    return kShownAs[static_cast<unsigned char>(text_[place_])];
  }
  [[gnu::always_inline]] char Take() {
    const char shown = Peek();
    place_ += shown == 'e' ? 2 : 1;
    if (shown == '0' || shown == ' ') {
      while (Peek() == shown) ++place_;
    }
    return shown;
  }
  std::size_t Tell() const { return std::min(place_, text_.size()); }

  // RapidJSON writes each string back through these. Only the place where it starts is needed.
  char* PutBegin() {
    string_begin_ = place_;
    return nullptr;
  }
  void Put(char) {}
  std::size_t PutEnd(char*) { return 1; }

  std::size_t string_begin() const { return string_begin_; }
  std::string_view text_so_far() const { return text_.substr(0, place_); }

 private:
  void look_ahead(std::size_t bytes) {
    text_ = input_->peek(bytes).substr(0, trace::kMaxJsonValueBytes + 1);
  }

  [[gnu::noinline]] bool read_more() {
    if (mode_ == Mode::kPreview) return false;
    if (mode_ == Mode::kSkip) {
      input_->skip(text_.size());
      place_ -= text_.size();
    }
    if (place_ > trace::kMaxJsonValueBytes)
      refuse_value(*input_, trace::kMaxJsonValueBytes, "bytes");
    look_ahead(2 * place_ + 1);
    return place_ < text_.size();
  }

  InputFile* input_;
  Mode mode_;
  std::string_view text_;
  std::size_t place_ = 0;
  std::size_t string_begin_ = 0;
};

// Limits the depth, and notes where the members of the outermost two levels are.
class JsonReader::Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  // `members` is null if they aren't wanted.
  Handler(const Stream& stream, std::vector<MemberPlace>* members)
      : stream_(&stream), members_(members) {}

  bool StartObject() { return ++depth_ <= trace::kMaxJsonDepth; }
  bool StartArray() { return StartObject(); }
  bool EndObject(rapidjson::SizeType) {
    --depth_;
    return Default();
  }
  bool EndArray(rapidjson::SizeType count) { return EndObject(count); }

  bool Key(const char*, rapidjson::SizeType, bool) {
    if (members_ != nullptr && depth_ < open_.size())
      open_[depth_] = {static_cast<std::uint32_t>(stream_->string_begin()), place(), 0, depth_ > 1};
    return true;
  }
  // Called at the end of each value.
  bool Default() {
    if (depth_ < open_.size() && open_[depth_]) {
      members_->emplace_back(*open_[depth_]).value_end = place();
      open_[depth_].reset();
    }
    return true;
  }

 private:
  std::uint32_t place() const { return static_cast<std::uint32_t>(stream_->Tell()); }

  const Stream* stream_;
  std::vector<MemberPlace>* members_;
  std::size_t depth_ = 0;
  std::array<std::optional<MemberPlace>, 3> open_;  // by depth: the member whose value is next
};

std::string unescaped(std::string_view text) {
  struct : rapidjson::BaseReaderHandler<> {
    bool String(const char* bytes, rapidjson::SizeType size, bool) {
      decoded.assign(bytes, size);
      return true;
    }
    std::string decoded;
  } handler;
  handler.decoded = text;
  std::ranges::replace_if(handler.decoded, is_json_space, ' ');
  std::string quoted = '"' + handler.decoded + '"';
  rapidjson::InsituStringStream stream(quoted.data());
  rapidjson::Reader().Parse<rapidjson::kParseInsituFlag>(stream, handler);
  return handler.decoded;
}

// NOLINTEND(readability-identifier-naming)

bool is_utf8(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; }) ||
         utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                            std::ssize(text), nullptr, 0, {}) >= 0;
}

std::string_view JsonReader::parse(Mode mode) {
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseStopWhenDoneFlag |
                              rapidjson::kParseTrailingCommasFlag;
  members_.clear();
  Stream stream(*input_, mode);
  Handler handler(stream, mode == Mode::kSkip ? nullptr : &members_);
  rapidjson::CrtAllocator allocator;
  const rapidjson::ParseResult result =
      rapidjson::Reader(&allocator).Parse<kFlags>(stream, handler);
  if (mode == Mode::kPreview) return stream.text_so_far();

  const bool is_cut = result.IsError() && stream.Peek() == '\0';
  const std::string_view text = stream.text_so_far();
  input_->skip(text.size());
  if (result.Code() == rapidjson::kParseErrorTermination)
    refuse_value(*input_, trace::kMaxJsonDepth, "nested lists and objects");
  if (is_cut) throw JsonIsCut{};
  if (result.IsError()) fail(expected_instead_of(result.Code()));
  return text;
}

void JsonReader::hand_over_members(std::string_view text, const TakeMember& take) const {
  for (const auto& [key_begin, key_end, value_end, is_nested] : members_) {
    std::size_t value_begin = key_end;
    while (is_json_space(text[value_begin]) || text[value_begin] == ':') ++value_begin;
    take({text.substr(key_begin, key_end - 1 - key_begin),
          text.substr(value_begin, value_end - value_begin), is_nested});
  }
}

std::optional<char> JsonReader::next_item() {
  for (std::string_view rest; !(rest = input_->peek(1)).empty(); input_->skip(1)) {
    if (!is_json_space(rest[0]) && rest[0] != ',') return rest[0];
  }
  return std::nullopt;
}

std::string JsonReader::read_key() {
  if (next_item().value_or('"') != '"') fail("a key in double quotes");
  const std::string_view quoted = read_value();
  std::string key(quoted.substr(1, quoted.size() - 2));
  if (!next_item()) throw JsonIsCut{};
  if (next_item() != ':') fail("':'");
  input_->skip(1);
  return key;
}

std::string_view JsonReader::read_value() { return parse(Mode::kRead); }

void JsonReader::skip_value() { parse(Mode::kSkip); }

void JsonReader::read_object(const TakeMember& take) { hand_over_members(read_value(), take); }

void JsonReader::preview_object(const TakeMember& take) {
  constexpr std::size_t kPreviewBytes = 1 << 17;
  input_->peek(kPreviewBytes);
  hand_over_members(parse(Mode::kPreview), take);
}

void JsonReader::fail(std::string_view expected) const {
  refuse("broken JSON at {}: expected {}. Mend it there, or save the trace again.",
         input_->describe(input_->offset()), expected);
}

}  // namespace lmprof::import
