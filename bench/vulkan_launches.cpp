// Under `lmprof record`: see launch_rounds.h. Usage: vulkan_launches ROUNDS
#include "fixtures/gpu/vulkan_setup.h"
#include "launch_rounds.h"

int main(int argc, char** argv) {
  using namespace lmprof::bench;
  if (argc < 2) return 2;
  toy::Vulkan hooked;
  setenv("LMPROF_NO_VULKAN", "1", 1);
  toy::Vulkan bare;
  const std::array pipelines = {bare.pipeline("count"), hooked.pipeline("count")};
  const std::array buffers = {bare.allocate(bare.queues[0]), hooked.allocate(hooked.queues[0])};
  std::array<std::uint64_t, kLaunchesARound + 1> times{};
  const VkQueryPoolCreateInfo info{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
                                   VK_QUERY_TYPE_TIMESTAMP, times.size()};
  VkQueryPool queries = VK_NULL_HANDLE;
  toy::check(vkCreateQueryPool(bare.device, &info, nullptr, &queries));

  print_rounds(std::stoi(argv[1]), [&](Timing timing) {
    const std::size_t side = timing == kLmprof ? 1 : 0;
    const toy::Vulkan& vulkan = side == 1 ? hooked : bare;
    VkCommandBuffer commands = buffers[side];
    toy::Vulkan::record(commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT, [&] {
      if (timing == kOwn) vkCmdResetQueryPool(commands, queries, 0, times.size());
      for (std::uint32_t query = 0; query < times.size(); ++query) {
        if (query > 0) vulkan.dispatch(commands, pipelines[side]);
        if (timing == kOwn)
          vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries, query);
      }
    });
    toy::check(vulkan.run(vulkan.queues[0], commands));
    if (timing == kOwn) {
      toy::check(vkGetQueryPoolResults(bare.device, queries, 0, times.size(), sizeof(times),
                                       times.data(), sizeof(times[0]), VK_QUERY_RESULT_64_BIT));
    }
    // Here, so that each side pays for freeing its own commands.
    vkResetCommandBuffer(commands, 0);
  });
}
