// Writes the sensors' samples to the trace as counters, leaving out repeats of the same value.
#include "record/sources/sensor_log.h"

#include <fcntl.h>
#include <unistd.h>

#include "sensors/connections.h"

namespace lmprof::record {

SensorLog::SensorLog(const ProbeClock& clock, trace::Writer& writer, bool receives, int running)
    : clock_(&clock), writer_(&writer), has_past_(running != 0) {
  sensors::Survey survey =
      receives ? receive_survey() : sensors::survey_device(sensors::Delivery::kDirect, running);
  sensors::watch_processes(survey, "/", processes_);
  measures_power_ = survey.has(sensors::topics::kPower);
  start(std::move(survey));
}

sensors::Survey SensorLog::receive_survey() {
  receiver_.emplace(posix::Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
  // The sender ends once nobody holds its pipe, so standard input must let go of it.
  dup3(posix::Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO, 0);
  if (std::optional<sensors::Survey> survey = receiver_->await_survey()) return std::move(*survey);
  receiver_.reset();
  note(
      "The process that reads the sensors as the shell user did not start, so there are only "
      "those that the app may read. `lmprof doctor` with the same --on checks the device.");
  return sensors::survey_device();
}

void SensorLog::note(const std::string& text) {
  writer_->write(trace::Note{writer_->intern(text)});
}

void SensorLog::note_dropped(
    const std::map<std::string, std::vector<std::string>>& names_by_cause) {
  for (const auto& [cause, names] : names_by_cause)
    note("Dropped: the readings of " + sensors::list_some(names) + " (" + cause + ").");
}

void SensorLog::start(sensors::Survey survey) {
  for (const sensors::Ability& ability : survey.abilities) {
    if (!survey.has(ability.topic))
      survey.properties["unmeasured." + ability.topic] = ability.detail;
  }
  for (const auto& [key, value] : survey.properties) {
    trace::Property property{.key = writer_->intern(key)};
    if (const auto* text = std::get_if<std::string>(&value)) property.text = writer_->intern(*text);
    if (const auto* number = std::get_if<std::int64_t>(&value)) property.number = *number;
    writer_->write(property);
  }
  poller_.add(std::move(survey.sensors));
}

void SensorLog::count_for_next_program() {
  sensors::Survey survey;
  sensors::find_hardware_counters(survey);
  start(std::move(survey));
}

// Of a run of equal values, only the first and the last are written. For power and energy all are
// written, since they show how often the sensor was sampled.
void SensorLog::write(const sensors::Sample& sample) {
  if (sample.quantity.name == sensors::kUnanswered.name) {
    const std::uint64_t seen_ns = sample.monotonic_ns - clock_->origin_ns();
    const auto waited_ns = static_cast<std::uint64_t>(sample.value * 1e6);
    if (waited_ns <= seen_ns) writer_->write(trace::Unanswered{seen_ns - waited_ns, seen_ns});
    return;
  }
  if (has_past_ && sample.pid != 0 &&
      (sample.monotonic_ns < clock_->origin_ns() ||
       sample.quantity.name == trace::quantities::kPeakMemory.name)) {
    return;
  }
  const auto [entry, is_new] = series_.try_emplace({sample.subject, sample.quantity.name});
  auto& [last, is_written] = entry->second;
  if (is_new) {
    last = {writer_->intern(trace::Track{.kind = trace::TrackKind::kSensor,
                                         .pid = sample.pid,
                                         .tid = sample.tid,
                                         .name = writer_->intern_for_track(sample.subject)}),
            writer_->intern(sample.quantity.name), writer_->intern(sample.quantity.unit)};
  }
  const bool is_news = is_new || sensors::is_of_rail(sample) || sample.value != last.value;
  if (is_news && !is_new && !is_written) writer_->write(last);
  last.time = std::max(sample.monotonic_ns, clock_->origin_ns()) - clock_->origin_ns();
  last.value = sample.value;
  is_written = is_news;
  if (is_news) writer_->write(last);
}

std::chrono::milliseconds SensorLog::write_round() {
  for (const sensors::Sample& sample : poller_.take_samples()) write(sample);
  for (const sensors::Sample& sample : receiver_ ? receiver_->take_samples() : sensors::Samples()) {
    // The sender may have started first, and what a rail gave until then is not this recording's.
    if (sample.monotonic_ns >= clock_->origin_ns() || !sensors::is_of_rail(sample)) write(sample);
  }
  close_silent_series();
  return longest_period();
}

// Each thread has series of its own, and a program may start threads without end. One that lives is
// read at least every two seconds. A series that is closed too early only opens again.
void SensorLog::close_silent_series() {
  constexpr std::uint64_t kSilenceNs = 5'000'000'000;
  constexpr std::size_t kMaxSeries = 1 << 14;
  const bool are_too_many = series_.size() >= kMaxSeries;
  const std::uint64_t now_ns = abi::monotonic_ns() - clock_->origin_ns();
  std::erase_if(series_, [&](const auto& entry) {
    const auto& [last, is_written] = entry.second;
    const bool is_over = are_too_many || (last.time + kSilenceNs < now_ns &&
                                          writer_->definitions()[last.track].pid != 0);
    if (is_over && !is_written) writer_->write(last);
    if (!is_over) writer_->hold(last.track);
    return is_over;
  });
}

void SensorLog::command_ended() {
  poller_.finish();
  if (receiver_) receiver_->finish();
  write_round();
  for (auto& [key, series] : series_) {
    if (!std::exchange(series.is_written, true)) writer_->write(series.last);
  }
  note_dropped(poller_.dropped());
  if (!receiver_) return;
  note_dropped(receiver_->dropped());
  if (const std::optional<std::uint64_t> last_ns = receiver_->broke_off_ns()) {
    const std::uint64_t ns = std::max(*last_ns, clock_->origin_ns()) - clock_->origin_ns();
    note("Clocks, heat and power are missing after the first " + std::to_string(ns / 1'000'000) +
         " ms: the process that reads the sensors as the shell user stopped.");
  }
}

}  // namespace lmprof::record
