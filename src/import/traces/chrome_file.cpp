// Streams the events out of a Chrome trace's JSON, and accepts a file that is truncated.
#include "import/traces/chrome_file.h"

#include <algorithm>

#include "import/errors.h"
#include "import/traces/json_reader.h"
#include "import/traces/numbers.h"

namespace lmprof::import {
namespace {

// Converts a JSON value to the text of a ChromeEvent's field.
std::string_view field_text(std::string_view value) {
  if (value.starts_with('"')) return value.substr(1, value.size() - 2);
  if (value == "null") return {};
  // A tool that keeps ids as floats writes 7 as 7.0.
  if (value.size() > 2 && value.ends_with(".0")) value.remove_suffix(2);
  return value;
}

// Flattened, so that each comparison is a few instructions and not a call of memcmp.
[[gnu::flatten]] std::string_view* field_for(std::string_view key, ChromeEvent& event) {
  if (key == "ph") return &event.type;
  if (key == "ts") return &event.time;
  if (key == "pid") return &event.pid;
  if (key == "tid") return &event.tid;
  if (key == "cat") return &event.category;
  if (key == "name") return &event.name;
  if (key == "dur") return &event.duration;
  return key == "id" || key == "id2" ? &event.id : nullptr;
}

class FileReader {
 public:
  FileReader(InputFile& input, const TakeEvent& take)
      : input_(&input), json_(input), take_(&take) {}

  ChromeFile read() {
    try {
      if (json_.next_item() == '[') {
        input_->skip(1);
        read_events();
      } else if (starts_with_event()) {
        read_events();  // JSON Lines, where no list holds the events
      } else {
        read_outer_object();
      }
      if (json_.next_item()) json_.fail("the end of the file");
    } catch (const JsonIsCut&) {
      file_.is_cut = true;
    }
    file_.is_cut = file_.is_cut || input_->is_cut();
    if (has_events_) return std::move(file_);
    if (file_.is_cut)
      refuse("the file stops at {}, before any event. Save or copy the trace again.",
             input_->describe(input_->offset()));
    refuse(
        "JSON, but not a Chrome trace: it has no \"traceEvents\" list. Give the file that the "
        "profiler wrote.");
  }

 private:
  bool starts_with_event() {
    bool has_type = false;
    json_.preview_object([&](const JsonMember& member) {
      has_type = has_type || (member.key == "ph" && !member.is_nested);
    });
    return has_type;
  }

  void read_outer_object() {
    input_->skip(1);
    while (json_.next_item() != '}') {
      const std::string key = json_.read_key();
      const bool is_list = json_.next_item() == '[';
      if (is_list && key == "traceEvents") {
        input_->skip(1);
        read_events();
      } else if (is_list && (key == "deviceProperties" || key == "computeProperties")) {
        read_gpus();
      } else if (key == "baseTimeNanoseconds") {
        const std::optional<std::int64_t> base = whole_number(json_.read_value());
        if (json_.next_item()) file_.base_unix_ns = base;  // else the number may have been cut
      } else {
        json_.skip_value();
      }
    }
    input_->skip(1);
  }

  void read_gpus() {
    input_->skip(1);
    while (json_.next_item() != ']') {
      if (json_.next_item() == '{') {
        const ChromeEvent& gpu = read_event();  // like an event, a GPU has an "id" and a "name"
        file_.gpu_names[std::string(gpu.id)] = gpu.name;
      } else {
        json_.skip_value();
      }
    }
    input_->skip(1);
  }

  // The format allows a bare list of events to lack its ']'.
  void read_events() {
    has_events_ = true;
    while (const std::optional<char> next = json_.next_item()) {
      if (next == ']') return input_->skip(1);
      if (next != '{') json_.fail("an event, which starts with '{'");
      const std::uint64_t offset = input_->offset();
      (*take_)(read_event(), offset);
    }
  }

  const ChromeEvent& read_event() {
    event_.arguments.clear();
    event_ = {.arguments = std::move(event_.arguments)};
    std::size_t argument_count = 0;
    json_.read_object([&](const JsonMember& member) {
      if (member.is_nested) {
        event_.arguments.emplace_back(member.key, field_text(member.value));
        return;
      }
      // The nested members just before belong to this one, and only those of "args" are kept.
      if (member.key == "args") argument_count = event_.arguments.size();
      event_.arguments.resize(argument_count);
      if (member.key == "tid") event_.has_text_tid = member.value.starts_with('"');
      if (std::string_view* field = field_for(member.key, event_))
        *field = field_text(member.value);
    });
    const auto needs_decoding = [](unsigned char byte) { return byte == '\\' || byte < ' '; };
    if (std::ranges::any_of(event_.name, needs_decoding)) {
      decoded_name_ = unescaped(event_.name);
      event_.name = decoded_name_;
    }
    if (!is_utf8(event_.name)) {
      decoded_name_ = std::string(event_.name);
      std::ranges::replace_if(
          decoded_name_, [](unsigned char byte) { return byte >= 0x80; }, '?');
      event_.name = decoded_name_;
    }
    return event_;
  }

  InputFile* input_;
  JsonReader json_;
  const TakeEvent* take_;
  ChromeFile file_;
  bool has_events_ = false;
  ChromeEvent event_;
  std::string decoded_name_;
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

ChromeFile read_chrome_file(InputFile& input, const TakeEvent& take) {
  return FileReader(input, take).read();
}

}  // namespace lmprof::import
