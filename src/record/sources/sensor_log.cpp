// Writes the sensors' samples to the trace as counters, leaving out repeats of the same value.
#include "record/sources/sensor_log.h"

namespace lmprof::record {

SensorLog::SensorLog(const ProbeClock& clock, trace::Writer& writer)
    : clock_(&clock), writer_(&writer) {
  sensors::Survey survey = sensors::survey_device();
  sensors::watch_processes(survey, "/", processes_);
  measures_power_ = survey.has(sensors::topics::kPower);
  start(std::move(survey));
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
  const auto [entry, is_new] = series_.try_emplace({sample.subject, sample.quantity.name});
  auto& [last, is_written] = entry->second;
  if (is_new) {
    last = {writer_->intern(trace::Track{.kind = trace::TrackKind::kSensor,
                                         .pid = sample.pid,
                                         .tid = sample.tid,
                                         .name = writer_->intern(sample.subject)}),
            writer_->intern(sample.quantity.name), writer_->intern(sample.quantity.unit)};
  }
  const bool keeps_all = sample.quantity.name == trace::quantities::kPower.name ||
                         sample.quantity.name == trace::quantities::kEnergy.name;
  const bool is_news = is_new || keeps_all || sample.value != last.value;
  if (is_news && !is_new && !is_written) writer_->write(last);
  last.time = std::max(sample.monotonic_ns, clock_->origin_ns()) - clock_->origin_ns();
  last.value = sample.value;
  is_written = is_news;
  if (is_news) writer_->write(last);
}

std::chrono::milliseconds SensorLog::write_round() {
  for (const sensors::Sample& sample : poller_.take_samples()) write(sample);
  // Each thread has series of its own, and a program may start threads without end. So beyond a
  // limit, all series are closed and forgotten.
  constexpr std::size_t kMaxSeries = 1 << 14;
  if (series_.size() < kMaxSeries) return kLongestPeriod;
  for (const auto& [key, series] : std::exchange(series_, {})) {
    if (!series.is_written) writer_->write(series.last);
  }
  return kLongestPeriod;
}

void SensorLog::command_ended() {
  poller_.finish();
  write_round();
  for (auto& [key, series] : series_) {
    if (!std::exchange(series.is_written, true)) writer_->write(series.last);
  }
  for (const auto& [cause, names] : poller_.dropped()) {
    writer_->write(trace::Note{writer_->intern("Dropped: the readings of " +
                                               sensors::list_some(names) + " (" + cause + ").")});
  }
}

}  // namespace lmprof::record
