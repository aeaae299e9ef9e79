#include "record/output/command_mask.h"

#include <gtest/gtest.h>

namespace lmprof::record {
namespace {

using Words = std::vector<std::string>;

TEST(CommandMask, KeepsSettings) {
  const Words command = {"llama-bench", "-t",         "1,2", "-p", "64,128",
                         "-r",          "3",          "-fa", "on", "-ctk",
                         "f16,q8_0",    "--temp=0.5", "-n",  "-1", "--no-warmup"};
  EXPECT_EQ(mask_command(command), command);
}

TEST(CommandMask, KeepsASamplersSettings) {
  const Words command = {"llama-cli", "--typical", "0.9", "--xtc-probability",
                         "0.5",       "-cram",     "8192"};
  EXPECT_EQ(mask_command(command), command);
}

TEST(CommandMask, KeepsTheSubcommandOfLlama) {
  EXPECT_EQ(mask_command({"/opt/llama", "bench", "-p", "128,512", "-r", "100"}),
            (Words{"llama", "bench", "-p", "128,512", "-r", "100"}));
  EXPECT_EQ(mask_command({"taskset", "1", "bin/llama", "complete", "-p", "4821", "serve"}),
            (Words{"taskset", "1", "llama", "complete", "-p", "***", "***"}));
  EXPECT_EQ(mask_command({"llama", "cli", "-p", "4821", "llama", "bench"}),
            (Words{"llama", "cli", "-p", "***", "***", "***"}));
  EXPECT_EQ(mask_command({"llama", "merger"}), (Words{"llama", "***"}));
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

TEST(CommandMask, MasksAShortValueThatIsAttachedToItsFlag) {
  EXPECT_EQ(mask_command({"engine", "-phello", "-khunter", "-threads", "4", "-no-cnv"}),
            (Words{"engine", "***", "***", "-threads", "4", "-no-cnv"}));
  EXPECT_EQ(mask_command({"wrap", "-ualice", "llama-cli", "-phello", "-nkvo", "-cmoe"}),
            (Words{"wrap", "***", "llama-cli", "***", "-nkvo", "-cmoe"}));
}

TEST(CommandMask, MasksEveryUnknownWordWithOneDash) {
  for (const char* program : {"engine", "llama-cli"}) {
    for (const char* word :
         {"-pHi", "-p42", "-kab", "-sysrude", "-rbob", "-hftabc", "-no-alice", "-pmy-gpu"})
      EXPECT_EQ(mask_command({program, word}), (Words{program, "***"})) << word;
  }
  const Words settings = {"engine", "-j8", "-max-tokens", "4096", "-", "--", "-ctk", "f16"};
  EXPECT_EQ(mask_command(settings), settings);
}

TEST(CommandMask, MasksTheValueOfAPrivateFlagThatIsMaskedItself) {
  EXPECT_EQ(mask_command({"engine", "-password", "1234", "--apiKey", "123456", "-n", "4"}),
            (Words{"engine", "***", "***", "***", "***", "-n", "4"}));
}

TEST(CommandMask, KeepsNumbersOnlyAsSettings) {
  EXPECT_EQ(
      mask_command({"engine", "4111-1111-1111-1111", "078-05-1120", "--passwd", "482913", "--host",
                    "10.1.2.3", "--code=482913", "--max-tokens=4096", "--n_ctx", "8192", "30"}),
      (Words{"engine", "***", "***", "--passwd", "***", "--host", "***", "--code=***",
             "--max-tokens=4096", "--n_ctx", "8192", "30"}));
}

TEST(CommandMask, MasksNumbersThatNoSettingHas) {
  EXPECT_EQ(mask_command({"engine", "--host-port", "10.1.2.3", "-s", "078-05-1120", "-p4111", "-Cr",
                          "0-3", "-ts", "0.6,0.4", "-s", "-1"}),
            (Words{"engine", "--host-port", "***", "-s", "***", "***", "-Cr", "0-3", "-ts",
                   "0.6,0.4", "-s", "-1"}));
}

TEST(CommandMask, KeepsNoFolder) {
  EXPECT_EQ(
      mask_command({"/home/someone/llama-cli", "-f", "/dev/null", "--in=/dev", "bench/run.py"}),
      (Words{"llama-cli", "-f", "<path>", "--in=<path>", "run.py"}));
}

TEST(CommandMask, MasksAnyWordItDoesNotKnow) {
  EXPECT_EQ(mask_command({"llama-simple", "my", "secret text", "4111111111111111", "--new=thing"}),
            (Words{"llama-simple", "***", "***", "***", "--new=***"}));
  EXPECT_EQ(mask_command({"sh", "-c", "llama-cli -p secret"}), (Words{"sh", "-c", "***"}));
  EXPECT_EQ(mask_command({"env", "KEY=secret", "llama-cli"}), (Words{"env", "***", "llama-cli"}));
}

}  // namespace
}  // namespace lmprof::record
