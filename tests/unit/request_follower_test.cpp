// Follows a server's trace while it is written, and compares its requests with the report's.
#include "live/request_follower.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include "schema/tables.h"
#include "unit/engine_facts.h"

namespace lmprof::live {
namespace {

class RequestFollowerTest : public ::testing::Test, protected testing::Facts {
 protected:
  RequestFollowerTest() {
    thread = writer.intern(trace::Track{.pid = getpid(), .tid = 1});
    writer.write(trace::RecordingBegin{.unix_ns = 1'700'000'000'000'000'000});
  }

  void arrive(std::uint32_t tokens) {
    const trace::TrackId http = writer.intern(trace::Track{.pid = getpid(), .tid = 2});
    writer.write(trace::PhaseBegin{++last_phase, http, now_us * kUs, writer.intern("tokenize")});
    writer.write(trace::PhaseEnd{last_phase, http, (now_us += 100) * kUs, 0, tokens, 1});
  }

  void prompt(std::int32_t slot, std::uint32_t tokens, trace::Ticks us = 5000) {
    change(trace::SequenceChange::Kind::kRemoved, slot);
    batch({part(slot, 0, tokens, trace::Input::kGiven)}, {}, us);
    sample(slot, positions_[slot] = static_cast<std::int32_t>(tokens));
  }

  void decode(std::int32_t slot, int steps, trace::Ticks us = 10'000) {
    for (int step = 0; step < steps; ++step) {
      batch({part(slot, positions_[slot], 1, trace::Input::kSampled)}, {}, us);
      sample(slot, ++positions_[slot]);
    }
  }

  // Reads with a clock that keeps step with the trace's.
  void catch_up() {
    writer.flush();
    if (!follower) {
      follower = std::make_unique<RequestFollower>(
          file.path(), "", [this](const analysis::Summary& finished) {
            count += finished.requests.size();
            if (!keeps_rows) return;
            got.recording = finished.recording;
            std::ranges::copy(finished.requests, std::back_inserter(got.requests));
          });
    }
    follower->catch_up(read_time());
  }

  void idle(int seconds) {
    for (int half = 0; half <= 2 * seconds; ++half, now_us += 500'000) catch_up();
  }

  void end() {
    writer.write(trace::RecordingEnd{});
    catch_up();
    follower->finish(read_time());
  }

  void expect_the_reports_rows() {
    std::ranges::sort(got.requests, {}, &analysis::RequestRow::number);
    const analysis::Table wanted = schema::table_by("request", summarize());
    const analysis::Table table = schema::table_by("request", got);
    ASSERT_EQ(table.rows.size(), wanted.rows.size());
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      for (std::size_t column = 0; column < table.columns.size(); ++column) {
        SCOPED_TRACE(table.columns[column].key + " of request " + std::to_string(row));
        const analysis::Value& value = table.rows[row][column];
        if (const auto* number = std::get_if<double>(&wanted.rows[row][column])) {
          ASSERT_THAT(value, ::testing::VariantWith<double>(::testing::DoubleNear(*number, 1e-6)));
        } else {
          ASSERT_EQ(value, wanted.rows[row][column]);
        }
      }
    }
  }

  std::unique_ptr<RequestFollower> follower;
  analysis::Summary got;
  std::size_t count = 0;
  bool keeps_rows = true;

 private:
  Clock::time_point read_time() const {
    return Clock::time_point(std::chrono::microseconds(now_us));
  }

  std::map<std::int32_t, std::int32_t> positions_;
};

TEST_F(RequestFollowerTest, ABusyServersRequestsComeAsTheyEndWithTheReportsFigures) {
  for (std::uint32_t round = 0; round < 40; ++round) {
    for (int slot = 0; slot < 3; ++slot) arrive(8 + round % 2);  // all alike, so they queue
    for (int slot = 0; slot < 3; ++slot) {
      prompt(slot, 8 + round % 2);
      for (int step = 0; step < 20; ++step) {
        for (int each = 0; each <= slot; ++each) decode(each, 1);
      }
      catch_up();
    }
  }
  EXPECT_GE(count, 110);
  end();
  expect_the_reports_rows();
  EXPECT_GT(got.requests.back().queued_ms, 600);
}

TEST_F(RequestFollowerTest, TheLastRequestComesOnceTheEngineIsIdle) {
  prompt(0, 8);
  decode(0, 3);
  idle(3);
  EXPECT_EQ(count, 0);
  decode(0, 3);
  idle(8);
  expect_the_reports_rows();
  EXPECT_EQ(follower->requests().flaws().resumed, 0);

  decode(0, 3);
  end();
  EXPECT_EQ(count, 1);
  EXPECT_EQ(follower->requests().flaws().resumed, 1);
}

TEST_F(RequestFollowerTest, ARequestThatWaitsForAnothersLongPromptIsNotOver) {
  prompt(0, 8);
  decode(0, 3);
  const trace::PhaseId long_prompt = ++last_phase;
  writer.write(trace::PhaseBegin{long_prompt,
                                 thread,
                                 now_us * kUs,
                                 writer.intern("evaluate"),
                                 context,
                                 trace::PhaseDetail::kKernels,
                                 {part(1, 0, 500, trace::Input::kGiven)}});
  idle(20);
  writer.write(trace::PhaseEnd{long_prompt, thread, now_us * kUs, 0, 500, 1});
  sample(1, 500);
  idle(2);
  EXPECT_EQ(count, 0);
  decode(0, 3);
  end();
  expect_the_reports_rows();
}

TEST_F(RequestFollowerTest, ARequestDoesNotTakeTheArrivalOfOneThatWasCancelled) {
  arrive(8);
  now_us += 100'000;
  arrive(8);
  prompt(0, 8);
  idle(9);
  expect_the_reports_rows();
  EXPECT_EQ(got.requests.at(0).queued_ms, std::nullopt);
}

TEST_F(RequestFollowerTest, AShortRequestWaitsForTheConnectionOfALongOneBeforeIt) {
  const auto answer = [&](trace::Ticks arrived_us) {
    writer.write(trace::Unanswered{arrived_us * kUs, now_us * kUs});
  };
  now_us = 1'000'000;
  prompt(0, 8);
  decode(0, 100);
  const trace::Ticks second_us = now_us - 300'000;
  prompt(1, 9);
  decode(1, 20);
  answer(second_us);
  for (int second = 0; second < 10; ++second) {
    decode(0, 100);
    catch_up();
  }
  answer(900'000);
  idle(9);
  expect_the_reports_rows();
  EXPECT_NEAR(got.requests.at(1).queued_ms.value_or(0), 300, 1e-6);
}

TEST_F(RequestFollowerTest, EnergyIsTheReports) {
  const trace::TrackId rail = writer.intern(
      trace::Track{.kind = trace::TrackKind::kSensor, .name = writer.intern("board")});
  writer.write(trace::Property{0, writer.intern("rail.board"), {}, 1});
  const auto measure = [&](double watts) {
    writer.write(
        trace::Counter{rail, writer.intern("power"), writer.intern("W"), now_us * kUs, watts});
  };
  for (int request = 0; request < 200; ++request) {
    measure(2 + request % 7);
    prompt(0, 8);
    decode(0, 5, 100'000);
    catch_up();
  }
  measure(1);
  end();
  expect_the_reports_rows();
  EXPECT_GT(got.requests.at(150).generation_j, 1);
}

TEST_F(RequestFollowerTest, ARequestThatTheTraceCutsOffIsLeftOut) {
  prompt(0, 8);
  catch_up();
  follower->finish(Clock::time_point(std::chrono::microseconds(now_us)));
  EXPECT_EQ(count, 0);
  EXPECT_EQ(follower->requests().unlisted(), 1);
}

TEST_F(RequestFollowerTest, DaysOfClockSnapshotsTakeNoMoreMemory) {
  const auto run_for = [&](int snapshots) {
    for (int each = 0; each < snapshots; ++each) {
      now_us += 100'000;
      writer.write(trace::ClockSnapshot{
          .clock = 1, .ticks = 3 * now_us, .host_ns = static_cast<std::int64_t>(now_us * kUs)});
    }
    catch_up();
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  const std::size_t early_bytes = run_for(200'000);
  EXPECT_LT(run_for(600'000), early_bytes + (4 << 20));
}

TEST_F(RequestFollowerTest, ALongRunTakesNoMoreMemoryAndLosesNothing) {
  keeps_rows = false;
  const auto serve = [&](int requests) {
    for (int request = 0; request < requests; ++request) {
      arrive(8);
      prompt(0, 8);
      decode(0, 1, 200'000);
      if (request % 100 == 0) catch_up();
    }
    return mallinfo2().uordblks;
  };
  const std::size_t early_bytes = serve(4000);
  EXPECT_LT(serve(12'000), early_bytes + (4 << 20));
  end();
  EXPECT_EQ(count, 16'000);
}

}  // namespace
}  // namespace lmprof::live
