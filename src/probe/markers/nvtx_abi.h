// The structs that NVIDIA's NVTX headers share with the tool that is injected behind them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lmprof::probe::markers::nvtx {

enum class MessageType : std::int32_t { kNone, kAscii, kWide, kRegistered };

struct Attributes {
  std::uint16_t version;
  std::uint16_t size;
  std::uint32_t category;
  std::int32_t color_type;
  std::uint32_t color;
  std::int32_t payload_type;
  std::int32_t reserved;
  std::uint64_t payload;
  MessageType message_type;
  const void* message;
};

// A module's table has, for each of its functions, the address of the pointer that the program
// calls through. The first is at index 1.
using FunctionTable = void***;

struct CallbackTable {
  std::size_t size;
  int (*get_module)(int module, FunctionTable* table, unsigned* last);
};

struct VersionTable {
  std::size_t size;
  std::uint32_t version;
  std::uint32_t reserved;
  void (*set_tool_version)(std::uint32_t version);
};

inline constexpr std::uint32_t kCallbackTableId = 1;
inline constexpr std::uint32_t kVersionTableId = 3;
inline constexpr std::uint32_t kVersion = 3;

inline constexpr int kCoreModule = 1;
inline constexpr unsigned kCoreFunctions = 15;
inline constexpr int kDomainModule = 5;
inline constexpr unsigned kDomainFunctions = 15;
inline constexpr unsigned kDomainPush = 4;
inline constexpr unsigned kDomainPop = 5;
inline constexpr unsigned kDomainCreate = 12;

}  // namespace lmprof::probe::markers::nvtx
