// Writes and reads the lines in which one process sends its sensors' readings to another.
#include "sensors/stream.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "sensors/poller.h"

namespace lmprof::sensors {
namespace {

// How long the receiver waits for a sender that is alive and silent.
constexpr std::chrono::nanoseconds kSenderPatience = std::chrono::seconds(5);

// False if nothing happened in that time. With no events, it waits for the other end to close.
bool await_events(int descriptor, short events, std::chrono::nanoseconds longest) {
  pollfd watched{descriptor, events, 0};
  const timespec time{static_cast<time_t>(longest.count() / 1'000'000'000),
                      static_cast<long>(longest.count() % 1'000'000'000)};
  return ppoll(&watched, 1, &time, nullptr) > 0;
}

std::string stream_line(std::initializer_list<std::string_view> fields) {
  std::string line;
  for (const std::string_view each : fields) {
    for (const char letter : each) line += letter == '\t' || letter == '\n' ? ' ' : letter;
    line += '\t';
  }
  line.back() = '\n';
  return line;
}

std::vector<std::string> split_at_tabs(std::string_view line) {
  std::vector<std::string> fields(1);
  for (const char letter : line) {
    if (letter == '\t') fields.emplace_back();
    if (letter != '\t') fields.back() += letter;
  }
  return fields;
}

std::string survey_lines(const Survey& survey) {
  std::string lines;
  for (const auto& [key, value] : survey.properties) {
    if (const auto* text = std::get_if<std::string>(&value))
      lines += stream_line({"text", key, *text});
    if (const auto* number = std::get_if<std::int64_t>(&value))
      lines += stream_line({"number", key, std::to_string(*number)});
  }
  for (const Ability& ability : survey.abilities) {
    lines += stream_line(
        {"ability", ability.topic, ability.is_available ? "yes" : "no", ability.detail});
  }
  return lines + stream_line({"ready"});
}

std::string sample_line(const Sample& sample) {
  std::array<char, 32> value{};
  std::snprintf(value.data(), value.size(), "%.17g", sample.value);
  return stream_line({"sample", sample.subject, sample.quantity.name, value.data(),
                      std::to_string(sample.monotonic_ns)});
}

bool write_whole(int output, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(output, text.data(), text.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) text.remove_prefix(count);
  }
  return true;
}

std::optional<trace::Quantity> quantity_named(std::string_view name) {
  for (const trace::Quantity& quantity : trace::quantities::kAll) {
    if (quantity.name == name) return quantity;
  }
  for (const trace::Quantity& quantity : {kRawVoltage, kRawCurrent}) {
    if (quantity.name == name) return quantity;
  }
  return std::nullopt;
}

}  // namespace

void send_readings(int output) {
  // A Ctrl-C or a hangup ends the recorder, which still needs the last readings.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGHUP, SIGPIPE}) sigaddset(&blocked, signal);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);

  Survey survey = survey_device(Delivery::kStreamed);
  Poller poller;
  poller.add(std::move(survey.sensors));
  std::set<std::string> reported;
  std::string lines = survey_lines(survey);
  while (write_whole(output, std::exchange(lines, {})) && !await_events(output, 0, kFastPeriod)) {
    const std::uint64_t now_ns = abi::monotonic_ns();
    for (const Sample& sample : poller.take_samples()) lines += sample_line(sample);
    for (const auto& [cause, names] : poller.dropped()) {
      for (const std::string& name : names) {
        if (reported.insert(name).second) lines += stream_line({"dropped", cause, name});
      }
    }
    lines += stream_line({"round", std::to_string(now_ns)});
  }
  poller.finish();  // which also ends the sensors' helper programs
}

std::optional<Survey> Receiver::await_survey() {
  receive_until([&] { return is_ready_; });
  if (is_ready_) return std::move(survey_);
  input_ = {};
  return std::nullopt;
}

Samples Receiver::take_samples() {
  receive({});
  return std::exchange(samples_, {});
}

void Receiver::finish() {
  const std::uint64_t end_ns = abi::monotonic_ns();
  // A rail's samples may come a second late. One that has long been silent is not waited for.
  const auto is_behind = [&](const auto& rail) {
    return rail.second < end_ns && std::chrono::nanoseconds(end_ns - rail.second) < kSenderPatience;
  };
  receive_until([&] {
    return latest_round_ns_ >= end_ns &&
           std::none_of(latest_of_rail_.begin(), latest_of_rail_.end(), is_behind);
  });
  input_ = {};
  if (latest_round_ns_ < end_ns) broke_off_ns_ = latest_round_ns_;
  for (auto& [name, battery] : batteries_) {
    try {
      battery.gauge.finish(samples_);
    } catch (const Unreadable& error) {
      dropped_[error.what()].push_back(name);
    }
  }
}

void Receiver::receive_until(const std::function<bool()>& is_done) {
  const auto deadline = std::chrono::steady_clock::now() + kSenderPatience;
  while (input_.is_open() && !is_done()) {
    const auto left = deadline - std::chrono::steady_clock::now();
    if (left.count() <= 0) return;
    receive(left);
  }
}

void Receiver::receive(std::chrono::nanoseconds patience) {
  constexpr std::size_t kPipeBytes = 1 << 16;
  if (!input_.is_open() || !await_events(input_.get(), POLLIN, patience)) return;
  std::string& text = unfinished_line_;
  const std::size_t kept = text.size();
  text.resize(kept + kPipeBytes);
  const ssize_t count = read(input_.get(), text.data() + kept, kPipeBytes);
  // No sender writes a line that is longer than a pipe.
  if (count == 0 || (count < 0 && errno != EINTR) || kept > kPipeBytes) input_ = {};
  text.resize(kept + std::max<ssize_t>(count, 0));
  std::size_t start = 0;
  for (std::size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
    take_line(split_at_tabs(std::string_view(text).substr(start, end - start)));
  text.erase(0, start);
}

void Receiver::take_line(const std::vector<std::string>& fields) {
  const auto is = [&](std::string_view kind, std::size_t count) {
    return fields[0] == kind && fields.size() == count + 1;
  };
  const auto whole = [&](std::size_t index) {
    return static_cast<std::int64_t>(std::strtoll(fields[index].c_str(), nullptr, 10));
  };
  if (!is_ready_) {
    if (is("text", 2)) survey_.properties[fields[1]] = fields[2];
    if (is("number", 2)) survey_.properties[fields[1]] = whole(2);
    if (is("ability", 3)) survey_.abilities.push_back({fields[1], fields[2] == "yes", fields[3]});
    is_ready_ = is("ready", 0);
    return;
  }
  if (is("round", 1)) latest_round_ns_ = whole(1);
  if (is("dropped", 2)) dropped_[fields[1]].push_back(fields[2]);
  if (const auto quantity = is("sample", 4) ? quantity_named(fields[2]) : std::nullopt) {
    take_sample({.subject = fields[1],
                 .quantity = *quantity,
                 .value = std::strtod(fields[3].c_str(), nullptr),
                 .monotonic_ns = static_cast<std::uint64_t>(whole(4))});
  }
}

void Receiver::take_sample(Sample sample) {
  const std::string_view name = sample.quantity.name;
  if (is_of_rail(sample) || name == kRawCurrent.name)
    latest_of_rail_[sample.subject] = sample.monotonic_ns;
  if (name != kRawVoltage.name && name != kRawCurrent.name)
    return samples_.push_back(std::move(sample));
  Battery& battery =
      batteries_.try_emplace(sample.subject, Battery{BatteryGauge(sample.subject)}).first->second;
  if (name == kRawVoltage.name) {
    battery.voltage = sample.value;
  } else {
    battery.gauge.add(sample.monotonic_ns, sample.value, battery.voltage, samples_);
  }
}

}  // namespace lmprof::sensors
