#include "import/traces/chrome_file.h"

#include "import/traces/json_scanner.h"
#include "import/traces/numbers.h"

namespace lmprof::import {
namespace {

// With the parser's index, this stays in a core's cache.
constexpr std::size_t kBlockBytes = 1 << 17;

// The text up to the last `}, {"`, which is all but sure to lie outside any string.
std::string_view up_to_last_object(std::string_view text) {
  constexpr std::string_view kLastFirst = "\"{,}";
  std::size_t matched = 0;
  for (std::size_t place = text.size(); place-- > 0;) {
    if (is_json_space(text[place])) continue;
    matched = text[place] == kLastFirst[matched] ? matched + 1 : text[place] == kLastFirst[0];
    if (matched == kLastFirst.size()) return text.substr(0, place + 1);
  }
  return {};
}

class FileReader {
 public:
  FileReader(InputFile& input, const EventParser::Take& take)
      : input_(&input), scanner_(input), take_(&take) {}

  ChromeFile read() {
    try {
      if (scanner_.next_item() == '[') {
        input_->skip(1);
        read_events();  // the format lets a bare list go without its end
      } else if (starts_with_event()) {
        read_events();
      } else {
        read_object();
      }
      if (scanner_.next_item()) scanner_.fail("the end of the file");
    } catch (const JsonIsCut&) {
      file_.is_cut = true;
    }
    file_.is_cut = file_.is_cut || input_->is_cut();
    if (!has_events_) {
      throw std::runtime_error(
          file_.is_cut ? "the file stops at " + input_->describe(input_->offset()) +
                             ", before any event. Save or copy the trace again."
                       : "JSON, but not a Chrome trace: it has no \"traceEvents\" list. Give the "
                         "file that the profiler wrote.");
    }
    return std::move(file_);
  }

 private:
  // As JSON Lines does, where no list holds the events.
  bool starts_with_event() {
    const std::string_view start = input_->peek(kBlockBytes);
    const std::string_view line = start.substr(0, start.find('\n'));
    bool is_event = false;
    parser_.parse(line,
                  [&](const ChromeEvent& event, std::size_t) { is_event = !event.type.empty(); });
    return is_event;
  }

  void read_object() {
    input_->skip(1);
    while (scanner_.next_item() != '}') {
      const std::string key = scanner_.read_key();
      if (key == R"("traceEvents")" && scanner_.next_item() == '[') {
        input_->skip(1);
        read_events();
      } else if (key == R"("deviceProperties")" || key == R"("computeProperties")") {
        const std::string list = scanner_.read_value();
        parser_.parse(std::string_view(list).substr(1), [&](const ChromeEvent& gpu, std::size_t) {
          file_.gpu_names[std::string(gpu.id)] = gpu.name;
        });
      } else if (key == R"("baseTimeNanoseconds")") {
        file_.base_unix_ns = whole_number(scanner_.read_value());
      } else {
        scanner_.skip_value();
      }
    }
    input_->skip(1);
  }

  void read_events() {
    has_events_ = true;
    while (const std::optional<char> next = scanner_.next_item()) {
      if (next == ']') return input_->skip(1);
      if (next != '{') scanner_.fail("an event, which starts with '{'");
      if (input_->offset() < careful_until_) {
        read_one_carefully();
      } else {
        read_block();
      }
    }
  }

  void read_block() {
    const std::uint64_t start = input_->offset();
    const std::string_view block = input_->peek(kBlockBytes).substr(0, kBlockBytes);
    const std::size_t taken = parser_.parse(
        up_to_last_object(block),
        [&](const ChromeEvent& event, std::size_t offset) { (*take_)(event, start + offset); });
    // Trying the block again after each odd event would take quadratic time.
    if (taken <= block.size() / 2) careful_until_ = start + block.size();
    input_->skip(taken);
  }

  void read_one_carefully() {
    const std::uint64_t start = input_->offset();
    const std::size_t taken =
        parser_.parse(scanner_.read_value(),
                      [&](const ChromeEvent& event, std::size_t) { (*take_)(event, start); });
    if (taken == 0) scanner_.fail("a whole event before it");
  }

  InputFile* input_;
  JsonScanner scanner_;
  EventParser parser_;
  const EventParser::Take* take_;
  ChromeFile file_;
  bool has_events_ = false;
  std::uint64_t careful_until_ = 0;
};

}  // namespace

bool starts_like_json(InputFile& input) {
  constexpr std::size_t kLookahead = 4096;
  std::string start;
  for (const char byte : input.peek(kLookahead)) {
    if (!is_json_space(byte)) start += byte;
    if (start.size() == 2) break;
  }
  // A log's first line may start with a bracket too.
  return start.starts_with('{') || start == "[" || start == "[{" || start == "[]" || start == "[,";
}

ChromeFile read_chrome_file(InputFile& input, const EventParser::Take& take) {
  return FileReader(input, take).read();
}

}  // namespace lmprof::import
