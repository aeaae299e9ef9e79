// Starts the watchers in order, and keeps them from showing an old trace.
#include "live/watchers.h"

#include <sys/stat.h>

#include <iostream>

namespace lmprof::live {
namespace {

std::optional<ino_t> file_at(const std::filesystem::path& path) {
  struct stat file {};
  return stat(path.c_str(), &file) == 0 ? std::optional(file.st_ino) : std::nullopt;
}

}  // namespace

Watchers::Watchers(const WatchRequest& request)
    : trace_(request.trace),
      device_processes_(request.device_processes),
      earlier_trace_(file_at(request.trace)) {
  // The view comes first, because it forks a process that must not inherit the others' channels.
  if (request.view && can_show_view()) view_.emplace(*request.view);
  if (request.collector_url)
    spans_.emplace(request.installation, *request.collector_url, trace_, device_processes_);
  if (request.metrics_address)
    metrics_.emplace(request.installation, *request.metrics_address, trace_, device_processes_);
  if (request.view && !view_) {
    std::cerr << "lmprof: --live shows nothing, since standard error is no terminal that can draw "
                 "it. --metrics needs none.\n";
  }
}

void Watchers::attach() const {
  if (view_) view_->attach();
}

void Watchers::start() {
  // If the recorder could not replace an earlier trace, it has already said so. That trace's
  // numbers must not be shown.
  const bool is_replaced = file_at(trace_) != earlier_trace_;
  if (view_) view_->start(is_replaced ? std::optional(trace_) : std::nullopt, device_processes_);
  if (!is_replaced) metrics_.reset();
  if (metrics_) metrics_->start_following();
  has_started_ = is_replaced;
  if (spans_ && has_started_) spans_->start_following();
}

void Watchers::stop() {
  view_.reset();
  metrics_.reset();
}

std::vector<std::string> Watchers::finish() {
  return spans_ && has_started_ ? spans_->finish() : std::vector<std::string>();
}

}  // namespace lmprof::live
