// Writes of any size and alignment at the disk's own speed.
#pragma once

#include <memory>
#include <vector>

#include "export/file.hpp"

struct io_uring;

namespace rocerx::exports {

/// Sends the whole pages of a large write around the page cache, several pieces at a time. Its ragged ends, and small
/// writes, go through the page cache, so no page is ever written both ways and the file needs no padding.
class BulkWriter {
public:
    /// Without a ring, as in containers that forbid io_uring, the pieces are written one at a time.
    explicit BulkWriter(bool use_ring = true);
    ~BulkWriter();

    /// Returns when every byte is in the file. Throws Error, and then too no longer reads `bytes`.
    void write_at(const File& file, std::uint64_t offset, std::span<const std::byte> bytes);

    /// How much has gone around the page cache.
    std::uint64_t direct_bytes() const noexcept { return direct_bytes_; }

private:
    struct Piece {
        std::uint64_t offset;
        std::span<const std::byte> bytes;
    };
    struct Free {
        void operator()(io_uring* ring) const noexcept;
        void operator()(std::byte* memory) const noexcept;
    };

    bool write_direct(int descriptor, Piece whole);
    bool write_pieces(int descriptor, Piece whole);
    std::span<const std::byte> aligned(std::span<const std::byte> bytes, unsigned slot) noexcept;
    bool start(int descriptor, Piece piece, unsigned slot) noexcept;
    bool reap() noexcept;

    std::unique_ptr<std::byte, Free> staging_;  ///< a piece for each slot, for memory that O_DIRECT cannot read
    std::unique_ptr<io_uring, Free> ring_;
    std::vector<unsigned> idle_slots_;
    std::uint64_t direct_bytes_ = 0;
};

}  // namespace rocerx::exports
