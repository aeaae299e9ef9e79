// A sensor for the on-chip power monitor of recent Pixel phones. A user without root reaches it
// only through Perfetto, which hands over its samples at the end unless it is asked to stream them.
#include <array>
#include <memory>

#include "sensors/helper_program.h"
#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

// Perfetto writes the rails' names first, so a full buffer must discard new data and not overwrite
// its start.
constexpr char kConfiguration[] = R"(
buffers { size_kb: 32768 fill_policy: DISCARD }
data_sources { config { name: "android.power" android_power_config { battery_poll_ms: 250 collect_power_rails: true } } }
)";

// With these lines, Perfetto's service writes to the output as it goes.
constexpr char kStreaming[] =
    "write_into_file: true file_write_period_ms: 500 flush_period_ms: 500";

// A minimal reader of protobuf, since the recorder links no library.
struct ProtoField {
  std::uint64_t number = 0;
  std::uint64_t value = 0;
  std::string_view bytes;
};

std::vector<ProtoField> fields_of(std::string_view message) {
  const auto varint = [&] {
    std::uint64_t value = 0;
    for (unsigned shift = 0; !message.empty() && shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(message.front());
      message.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  };
  std::vector<ProtoField> fields;
  while (!message.empty()) {
    const std::uint64_t tag = varint();
    const std::uint64_t type = tag & 7;
    const std::uint64_t value = type == 0 || type == 2 ? varint() : 0;
    const std::uint64_t size = type == 2 ? value : type == 1 ? 8 : type == 5 ? 4 : 0;
    if (size > message.size()) break;
    fields.push_back({tag >> 3, value, message.substr(0, size)});
    message.remove_prefix(size);
  }
  return fields;
}

ProtoField field(std::string_view message, std::uint64_t number) {
  for (const ProtoField& found : fields_of(message)) {
    if (found.number == number) return found;
  }
  return {};
}

// Reads Perfetto's trace in pieces, which may end within a packet.
class RailTrace {
 public:
  void add(const std::string& piece, Samples& samples) {
    unread_ += piece;
    std::size_t used = 0;
    for (const ProtoField& packet : fields_of(unread_)) {
      if (packet.bytes.empty()) continue;
      read_packet(packet.bytes, samples);
      used = packet.bytes.data() + packet.bytes.size() - unread_.data();
    }
    unread_.erase(0, used);
  }

 private:
  void read_packet(std::string_view packet, Samples& samples) {
    constexpr std::uint64_t kPowerRails = 40;
    for (const ProtoField& item : fields_of(field(packet, kPowerRails).bytes)) {
      std::string& name = names_[field(item.bytes, 1).value];
      if (item.number == 1)
        name =
            std::string(field(item.bytes, 3).bytes) + " " + std::string(field(item.bytes, 2).bytes);
      if (item.number != 2 || name.empty()) continue;
      samples.push_back(
          {.subject = name,
           .quantity = trace::quantities::kEnergy,
           .value = static_cast<double>(field(item.bytes, 3).value) / 1e6,
           .monotonic_ns = monotonic_from_boot_time(field(item.bytes, 2).value * 1'000'000)});
    }
  }

  std::string unread_;
  std::map<std::uint64_t, std::string> names_;
};

}  // namespace

void find_android_rails(Survey& survey) {
  const Path perfetto = survey.root / "system/bin/perfetto";
  if (!is_present(perfetto)) return;
  const auto session = std::make_shared<std::optional<HelperProgram>>();
  const auto rails = std::make_shared<RailTrace>();
  const bool is_streamed = survey.delivery == Delivery::kStreamed;
  const auto read = [=](Samples& samples) {
    if (!*session)
      session->emplace(perfetto, std::vector<std::string>{"--txt", "-c", "-", "-o", "-"},
                       std::string(kConfiguration) + (is_streamed ? kStreaming : ""));
    if (is_streamed) rails->add((*session)->new_output(), samples);
  };
  const auto finish = [=](Samples& samples) {
    if (!*session) return;
    (*session)->ask_to_stop();
    rails->add((*session)->output(), samples);
    session->reset();
    if (samples.empty()) throw Unreadable("Perfetto shows none on this phone");
  };
  survey.sensors.push_back(
      {"Android's power rails", is_streamed ? kSlowPeriod : std::chrono::hours(1), read, finish});
  // The total is the sum of these subsystems' rails. Each has its own regulator, whereas other
  // rails may be fed from one that is measured already.
  for (const char* subsystem : {"CPU", "GPU", "TPU", "DDR"})
    survey.rank(subsystem + std::string("*"), trace::RailRank::kChipRails);
  survey.can(topics::kPower, "Android's power rails, if this phone has them");
}

}  // namespace lmprof::sensors
