// The limits on the files that lmprof reads, all far above what real ones need. A file past one is
// refused, and the writer keeps within them. docs/reference/limits.md has them as a table.
#pragma once

#include <cstddef>

namespace lmprof::trace {

// For traces of any format.
inline constexpr std::size_t kMaxNameBytes = 256 << 10;
inline constexpr std::size_t kMaxExpansion = 256;  // unpacked bytes for each packed one

// For an .lmtrace. kMaxExpansion holds for each chunk, and so for the file.
inline constexpr std::size_t kMaxChunkBytes = 32 << 20;
inline constexpr std::size_t kMaxListItems = 1 << 20;

// For other tools' traces.
inline constexpr std::size_t kGzipAllowanceBytes = 16 << 20;  // exempt from kMaxExpansion
inline constexpr std::size_t kMaxJsonValueBytes = 16 << 20;
inline constexpr std::size_t kMaxJsonDepth = 500;
inline constexpr std::size_t kMaxSliceDepth = 4096;
inline constexpr std::size_t kMaxEtdumpBytes = 1 << 30;
inline constexpr std::size_t kMaxProtobufBytes = 16 << 20;
inline constexpr std::size_t kMaxProfiledCalls = 20'000'000;  // in a profile that has only totals

// For power logs.
inline constexpr std::size_t kMaxLineBytes = 1 << 20;
inline constexpr std::size_t kMaxCellBytes = 64 << 10;
inline constexpr std::size_t kMaxRowCells = 4096;

}  // namespace lmprof::trace
