// lmprof-otlp, the sender behind `record --otlp`: follows a growing trace, and posts each finished
// request to a collector. protocol.h says how it is run.
#include <poll.h>

#include <csignal>
#include <iostream>

#include "live/host_program.h"
#include "live/otlp/collector.h"
#include "live/otlp/protocol.h"
#include "live/request_follower.h"
#include "posix/descriptor.h"
#include "report/wording.h"

namespace lmprof::live::otlp {
namespace {

using Lines = std::vector<std::string>;

void answer(const Lines& lines) {
  const std::string text = report::join(lines, "\n") + '\n';
  send(STDIN_FILENO, text.data(), text.size(), MSG_NOSIGNAL);
}

void await_lmprof() {
  if (!posix::await_byte(STDIN_FILENO)) _exit(0);
}

void add_in_portions(analysis::Summary finished, Outbox& outbox) {
  constexpr std::size_t kPortion = 128;
  const std::vector<analysis::RequestRow> requests = std::exchange(finished.requests, {});
  for (const analysis::RequestRow& request : requests) {
    finished.requests.push_back(request);
    if (finished.requests.size() < kPortion && &request != &requests.back()) continue;
    outbox.add(exporters::encode_otlp(finished));
    finished.requests.clear();
  }
}

Lines flaws_of(const RequestFollower& follower) {
  const analysis::RunningRequests& requests = follower.requests();
  Lines lines;
  const auto add = [&](std::uint64_t count, const std::string& what) {
    if (count > 0)
      lines.push_back(report::counted(count, "request") + what + " `export --to otlp` has more.");
  };
  add(requests.flaws().too_long, " lasted too long to be followed, and got no spans.");
  add(requests.unlisted(), " had not ended where the trace breaks off, and got no spans.");
  add(requests.flaws().resumed, " went on after a silence, when the spans had been sent.");
  if (follower.has_missed_events())
    lines.emplace_back(
        "part of the trace was gone before it was read, so requests may be missing.");
  return lines;
}

// Returns what the user should know about the requests that it could not follow.
Lines follow(const std::filesystem::path& trace, const std::filesystem::path& device_processes,
             Outbox& outbox) {
  RequestFollower follower(trace, device_processes, [&](analysis::Summary finished) {
    add_in_portions(std::move(finished), outbox);
  });
  pollfd lmprof{STDIN_FILENO, POLLIN, 0};
  while (poll(&lmprof, 1, static_cast<int>(kFollowingPeriod.count())) <= 0) follower.catch_up();
  follower.finish();
  return flaws_of(follower);
}

void warn(const std::string& text) { std::cerr << "lmprof: --otlp: " + text + '\n'; }

// Ends with _exit, because destroying the outbox would wait for a slow collector.
[[noreturn]] void send_requests(Collector& collector, const Lines& words) {
  await_lmprof();
  Outbox outbox(
      {.post = [&](const std::string& body) { return collector.post(body); },
       .on_first_failure =
           [](const std::string& why) { warn("spans are not getting through: " + why); }});
  Lines flaws;
  try {
    flaws = follow(words[1], words[2], outbox);
  } catch (const std::exception& error) {
    flaws = {"later requests got no spans. " + report::printable(error.what())};
    warn(flaws.front());
  }
  await_lmprof();
  const Outbox::Tally tally = outbox.close(kLastPatience);
  Lines lines = {"sent " + report::counted(tally.delivered, "span") + " to " + collector.url()};
  for (const auto& [why, spans] : tally.undelivered)
    lines.push_back(report::counted(spans, "span") + " not delivered: " + why);
  lines.insert(lines.end(), flaws.begin(), flaws.end());
  answer(lines);
  _exit(0);
}

int run(const Lines& words) {
  if (words.size() != 3) {
    std::cerr << "lmprof: this program is run by `lmprof record --otlp`.\n";
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  setsid();  // Ctrl-C must not end the sender, which still has the last requests to send
  std::optional<Collector> collector;
  try {
    collector.emplace(read_line(STDIN_FILENO).value_or(""));
    exporters::resource_from_variables();
  } catch (const std::exception& error) {
    answer({error.what()});
    return 1;
  }
  answer({});
  send_requests(*collector, words);
}

}  // namespace
}  // namespace lmprof::live::otlp

// NOLINTNEXTLINE(bugprone-exception-escape): lmprof reports an early end.
int main(int argc, char** argv) { return lmprof::live::otlp::run({argv, argv + argc}); }
