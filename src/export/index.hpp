// The lines of NAME.jsonl.
#pragma once

#include <rocerx/buffer.hpp>

#include "export/file.hpp"

namespace rocerx::exports {

/// Changes when a reader of the last version would misread a line. New keys alone do not change it.
inline constexpr int format_version = 1;

/// Writes, at `at` in `index`, the line of a buffer that lies at `offset` in NAME.bin. Returns the line's end.
std::uint64_t write_index_line(const File& index, std::uint64_t at, const Buffer& buffer, std::uint64_t offset);

}  // namespace rocerx::exports
