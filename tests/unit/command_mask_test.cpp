#include "record/command_mask.h"

#include <gtest/gtest.h>

namespace lmprof::record {
namespace {

using Words = std::vector<std::string>;

TEST(CommandMask, KeepsSettings) {
  const Words command = {"llama-bench", "-m",         "/dev/null", "-p", "64,128",
                         "-r",          "3",          "-fa",       "on", "-ctk",
                         "f16,q8_0",    "--temp=0.5", "-n",        "-1", "--no-warmup"};
  EXPECT_EQ(mask_command(command), command);
}

TEST(CommandMask, MasksPromptsAndKeysWhateverTheyLookLike) {
  EXPECT_EQ(mask_command({"llama-cli", "-p", "42", "--api-key", "-abc", "--hf-token=on", "-sys",
                          "/dev/null", "--no-display-prompt", "-n", "4"}),
            (Words{"llama-cli", "-p", "***", "--api-key", "***", "--hf-token=***", "-sys", "***",
                   "--no-display-prompt", "-n", "4"}));
}

TEST(CommandMask, MasksWhatOnlyLooksLikeAFlag) {
  EXPECT_EQ(mask_command({"engine", "-pHello", "-pwhyisit", "--bearer", "--Zx9_k", "-Crb", "1"}),
            (Words{"engine", "***", "***", "--bearer", "***", "-Crb", "1"}));
}

TEST(CommandMask, MasksTheValueOfAPrivateFlagThatIsMaskedItself) {
  EXPECT_EQ(mask_command({"engine", "-password", "1234", "--apiKey", "123456", "-n", "4"}),
            (Words{"engine", "***", "***", "***", "***", "-n", "4"}));
}

TEST(CommandMask, MasksAnyWordItDoesNotKnow) {
  EXPECT_EQ(mask_command({"llama-simple", "my", "secret text", "4111111111111111", "--new=thing"}),
            (Words{"llama-simple", "***", "***", "***", "--new=***"}));
  EXPECT_EQ(mask_command({"sh", "-c", "llama-cli -p secret"}), (Words{"sh", "-c", "***"}));
  EXPECT_EQ(mask_command({"env", "KEY=secret", "llama-cli"}), (Words{"env", "***", "llama-cli"}));
}

}  // namespace
}  // namespace lmprof::record
