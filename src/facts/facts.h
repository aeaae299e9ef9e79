// The facts that a trace may hold about its recording and about each segment: the key, then the
// unit in brackets and the meaning. Keys are stored in traces, so none may change.
//
// docs/reference/facts.md is written from these lines, by tests/e2e/test_facts.py.
#pragma once

namespace lmprof::facts {

using Key = const char*;

// clang-format off
inline constexpr Key kEngine = "engine.name";  // the engine
inline constexpr Key kEngineVersion = "engine.version";  // the version that it states
inline constexpr Key kPackage = "engine.package";  // the package that installed it, with its version
inline constexpr Key kBuild = "engine.build";  // its build's number
inline constexpr Key kCommit = "engine.commit";  // its commit
inline constexpr Key kGgmlVersion = "engine.ggml";  // the version of the ggml that it runs on
inline constexpr Key kRunner = "engine.runner";  // which of its runners ran
inline constexpr Key kStartUpTime = "engine.start_up_ms";  // [ms] from the start of a process that serves one model to its first batch, less any long idle time
inline constexpr Key kBuiltForFeatures = "engine.cpu_features";  // the CPU features that it was built for
inline constexpr Key kSmallestBlasBatch = "engine.smallest_blas_batch";  // [tokens] the smallest batch that it hands to BLAS
inline constexpr Key kModelFile = "model.file";  // the base name of the model's file
inline constexpr Key kModelName = "model.name";  // the name that the file gives
inline constexpr Key kModelDescription = "model.description";  // its architecture, size and type
inline constexpr Key kModelBytes = "model.bytes";  // [bytes] the size of its weights
inline constexpr Key kParameters = "model.parameters";  // the number of its weights
inline constexpr Key kLayers = "model.layers";  // the number of its layers
inline constexpr Key kSlidingWindow = "model.sliding_window";  // [tokens] how far back some layers attend
inline constexpr Key kSlidingWindowLayers = "model.sliding_window_layers";  // the numbers of those layers
inline constexpr Key kDraftModel = "model.draft";  // the file of the model that drafts for it
inline constexpr Key kThreads = "settings.threads";  // threads for decode
inline constexpr Key kBatchThreads = "settings.batch_threads";  // threads for prefill
inline constexpr Key kCpusOfEngine = "settings.usable_cpus";  // the CPUs that the engine's process may use
inline constexpr Key kContextSize = "settings.context_size";  // [tokens] the length of the context
inline constexpr Key kRequestedContextSize = "settings.requested_context_size";  // [tokens] the length that was asked for, before any padding
inline constexpr Key kBatchSize = "settings.batch_size";  // [tokens] the largest batch
inline constexpr Key kMicroBatchSize = "settings.micro_batch_size";  // [tokens] the largest part of one that is evaluated at once
inline constexpr Key kSequences = "settings.sequences";  // how many sequences may run at once
inline constexpr Key kFlashAttention = "settings.flash_attention";  // on or off
inline constexpr Key kKeyCacheType = "settings.cache_type_k";  // the type of the KV cache's keys
inline constexpr Key kValueCacheType = "settings.cache_type_v";  // the type of its values
inline constexpr Key kSampler = "settings.sampler";  // greedy or random, where the samplers' steps are not seen
inline constexpr Key kGradients = "settings.gradients";  // on, if autograd recorded its last call
inline constexpr Key kProviders = "settings.providers";  // the execution providers that were asked for
inline constexpr Key kBenchTool = "bench.tool";  // which of the engine's benchmarks runs
inline constexpr Key kBenchDepths = "bench.depths";  // [tokens] the depths that it was given, as a list
inline constexpr Key kBenchPrompts = "bench.prompts";  // [tokens] the lengths of its prompts
inline constexpr Key kBenchGenerations = "bench.generations";  // [tokens] the lengths of its answers
inline constexpr Key kBenchPairs = "bench.pairs";  // [tokens] its pairs of both
inline constexpr Key kCpu = "device.cpu";  // the processor
inline constexpr Key kArchitecture = "device.architecture";  // its instruction set
inline constexpr Key kCpuFeatures = "device.cpu_features";  // its features that bear on speed
inline constexpr Key kClusters = "device.clusters";  // its kinds of core, with their highest clocks
inline constexpr Key kGovernor = "device.governor";  // what sets their clocks
inline constexpr Key kCpus = "device.cpus";  // the CPUs that are online
inline constexpr Key kUsableCpus = "device.usable_cpus";  // those that the command may use
inline constexpr Key kCpuQuota = "device.cpu_quota_percent";  // [percent] its cgroup's quota, where 100 is one CPU
inline constexpr Key kMemoryBytes = "device.memory_bytes";  // [bytes] the device's memory
inline constexpr Key kSystem = "device.system";  // its kernel and release
inline constexpr Key kLmprofVersion = "recording.lmprof";  // the version that recorded
inline constexpr Key kLevel = "recording.level";  // auto, kernel or phase
inline constexpr Key kClock = "recording.clock";  // what the probe read for the time
inline constexpr Key kStart = "recording.start";  // warm or cold, in an experiment
inline constexpr Key kSource = "recording.source";  // the tool that made a foreign trace
inline constexpr Key kUtcOffset = "recording.utc_offset_s";  // [s] the device's time zone
inline constexpr Key kCommandStart = "recording.command_start_ns";  // [ns] when the command started, which ends the idle time
inline constexpr Key kHistoryBegin = "recording.history_begin_ns";  // [ns] `record --keep` has dropped all that came before this time
inline constexpr Key kAttachedTo = "recording.attached_to";  // the id of the running process, for `record --pid`
inline constexpr Key kSampleRate = "recording.sample_rate";  // [Hz] call stacks taken in a second of a thread's CPU time
inline constexpr Key kLostSamples = "recording.lost_samples";  // the kernel's records, such as samples, that a full ring dropped
inline constexpr Key kWhyNoSamples = "unmeasured.call stacks";  // why the kernel would not sample them
// clang-format on

}  // namespace lmprof::facts
