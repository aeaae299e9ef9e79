// Which posts the outbox repeats, what it drops, and that it accounts for every span.
#include "live/outbox.h"

#include <gtest/gtest.h>

#include <future>

namespace lmprof::live {
namespace {

class OutboxTest : public ::testing::Test {
 protected:
  using enum Receipt::Kind;
  using Reasons = std::map<std::string, std::uint64_t>;
  static constexpr std::chrono::minutes kPatience{10};

  // Sends five spans to a collector that gives these answers, and then takes them.
  Outbox::Tally send(std::vector<Receipt> answers) {
    Outbox outbox({.post =
                       [&](const std::string&) {
                         return ++posts <= answers.size() ? answers[posts - 1] : Receipt();
                       },
                   .on_first_failure = [](const std::string&) {},
                   .first_pause = std::chrono::milliseconds(0)});
    outbox.add({"spans", 5});
    return outbox.close(kPatience);
  }

  std::size_t posts = 0;
};

TEST_F(OutboxTest, ABusyCollectorIsTriedAgain) {
  const Outbox::Tally tally = send(std::vector<Receipt>(4, {kTryLater, "busy"}));
  EXPECT_EQ(posts, 5);
  EXPECT_EQ(tally.delivered, 5);
  EXPECT_EQ(tally.undelivered, Reasons());
}

TEST_F(OutboxTest, WhatMayHaveArrivedIsPostedThreeTimesAtMost) {
  EXPECT_EQ(send(std::vector<Receipt>(9, {kUnanswered, "mute"})).undelivered,
            (Reasons{{"mute", 5}}));
  EXPECT_EQ(posts, 3);
}

TEST_F(OutboxTest, APauseThatOutlastsTheEndIsNotCutShort) {
  EXPECT_EQ(send({{kTryLater, "busy", 0, std::chrono::hours(1)}}).undelivered,
            (Reasons{{"busy", 5}}));
  EXPECT_EQ(posts, 1);
}

TEST_F(OutboxTest, AStuckCollectorCostsTheOldestSpansAndHoldsNothingUp) {
  std::promise<void> is_stuck;
  std::promise<void> may_answer;
  std::string received;
  Outbox outbox({.post =
                     [&](const std::string& body) {
                       if (std::exchange(received, received + body).empty()) {
                         is_stuck.set_value();
                         may_answer.get_future().wait();
                       }
                       return Receipt();
                     },
                 .max_bytes = 2});
  outbox.add({"a", 1});
  is_stuck.get_future().wait();
  for (const char* body : {"b", "c", "d", "e", "f"}) outbox.add({body, 10});
  may_answer.set_value();
  const Outbox::Tally tally = outbox.close(kPatience);
  EXPECT_EQ(received, "aef");
  EXPECT_EQ(tally.delivered, 21);
  EXPECT_EQ(tally.undelivered,
            (Reasons{{"too many were waiting, since the collector is slow.", 30}}));
}

}  // namespace
}  // namespace lmprof::live
