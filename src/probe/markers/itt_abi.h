// The structs that the static part of Intel's ITT, which programs link, shares with a collector.
#pragma once

#include <pthread.h>

#include <array>
#include <cstdint>

namespace lmprof::probe::markers::itt {

struct Domain {
  int is_enabled;
  const char* name;
  const void* wide_name;
  int extra_number;
  void* extra_pointer;
  Domain* next;
};

struct String {
  const char* text;
  const void* wide_text;
  int extra_number;
  void* extra_pointer;
  String* next;
};

struct RangeId {
  std::uint64_t first;
  std::uint64_t second;
  std::uint64_t third;
};

struct Function {
  const char* name;  // null ends the list
  void** pointer;    // the pointer that the program calls through
  void* on_first_call;
  void* if_unsupported;
  int group;
};

struct Globals {
  std::array<unsigned char, 8> magic;
  std::array<unsigned long, 3> version;
  long is_initialized;
  long has_mutex;
  long mutex_makers;
  pthread_mutex_t mutex;
  void* collector;  // from dlopen
  void* error_handler;
  const char** collector_path;
  Function* functions;
  Globals* next;
  void* threads;
  Domain* domains;  // those made before a collector was there
  String* strings;
  int state;
};

inline constexpr std::array<unsigned char, 8> kMagic = {0xED, 0xAB, 0xAB, 0xEC,
                                                        0x0D, 0xEE, 0xDA, 0x30};
inline constexpr int kStructureGroup = 1 << 12;

using Initialize = void (*)(Globals* globals, int groups);

}  // namespace lmprof::probe::markers::itt
