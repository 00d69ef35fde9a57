#include "export/bulk_writer.hpp"

#include <fcntl.h>
#include <liburing.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

namespace rocerx::exports {
namespace {

constexpr unsigned slots = 8;
constexpr std::size_t largest_piece = 2 << 20;  // one hugepage
// A stream has few buffers, so waiting for the disk with each small one would cost more than the page cache does.
constexpr std::size_t smallest_piece = 256 << 10;
constexpr unsigned slot_bits = 8;  // of a request's user data; the rest holds its length

std::size_t page_size() { return sysconf(_SC_PAGESIZE); }

/// Left alone, the kernel lets gigabytes pile up in the page cache before it starts on them.
void write_cached(const File& file, std::uint64_t offset, std::span<const std::byte> bytes) {
    constexpr std::uint64_t step = 4 << 20;
    file.write_at(offset, bytes);
    const std::uint64_t from = offset / step * step, to = (offset + bytes.size()) / step * step;
    if (to > from) sync_file_range(file.descriptor(), from, to - from, SYNC_FILE_RANGE_WRITE);
}

}  // namespace

void BulkWriter::Free::operator()(io_uring* ring) const noexcept {
    io_uring_queue_exit(ring);
    delete ring;
}

void BulkWriter::Free::operator()(std::byte* memory) const noexcept { std::free(memory); }

BulkWriter::BulkWriter(bool use_ring)
    : staging_{static_cast<std::byte*>(std::aligned_alloc(largest_piece, slots * largest_piece))} {
    if (!staging_) throw std::bad_alloc{};
    madvise(staging_.get(), slots * largest_piece, MADV_HUGEPAGE);
    for (unsigned slot = 0; slot < slots; ++slot) idle_slots_.push_back(slot);
    auto ring = std::make_unique<io_uring>();
    if (use_ring && io_uring_queue_init(slots, ring.get(), 0) == 0) ring_.reset(ring.release());
}

BulkWriter::~BulkWriter() = default;

void BulkWriter::write_at(const File& file, std::uint64_t offset, std::span<const std::byte> bytes) {
    if (bytes.size() < smallest_piece) return write_cached(file, offset, bytes);
    // Writes that extend a file run one at a time, so extend it first. Not every file system can.
    if (fallocate(file.descriptor(), 0, offset, bytes.size()) != 0 && errno == ENOSPC) file.fail("write", errno);
    const std::size_t head = -offset % page_size(), body = (bytes.size() - head) / page_size() * page_size();
    file.write_at(offset, bytes.first(head));
    // Whatever kept O_DIRECT from working (the file system, device memory, a failing disk), the ordinary way either
    // works or gives the reason.
    const std::size_t done = write_direct(file.descriptor(), {offset + head, bytes.subspan(head, body)}) ? body : 0;
    direct_bytes_ += done;
    file.write_at(offset + head + done, bytes.subspan(head + done));
}

bool BulkWriter::write_direct(int descriptor, Piece whole) {
    if (fcntl(descriptor, F_SETFL, O_DIRECT) != 0) return false;
    const bool written = write_pieces(descriptor, whole);
    fcntl(descriptor, F_SETFL, 0);
    return written;
}

bool BulkWriter::write_pieces(int descriptor, Piece whole) {
    const std::size_t step = std::clamp(std::bit_floor(whole.bytes.size() / 4), smallest_piece, largest_piece);
    bool good = true;
    for (std::size_t at = 0; good && at < whole.bytes.size();) {
        if (idle_slots_.empty()) {
            good = reap();
            continue;
        }
        const unsigned slot = idle_slots_.back();
        const auto bytes = whole.bytes.subspan(at, std::min(step, whole.bytes.size() - at));
        good = start(descriptor, {whole.offset + at, aligned(bytes, slot)}, slot);
        at += bytes.size();
    }
    while (idle_slots_.size() < slots) good &= reap();
    if (!good) ring_.reset();  // it may hold a request that it refused, and the ring may be what failed
    return good;
}

std::span<const std::byte> BulkWriter::aligned(std::span<const std::byte> bytes, unsigned slot) noexcept {
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % page_size() == 0) return bytes;
    std::byte* copy = staging_.get() + slot * largest_piece;
    std::memcpy(copy, bytes.data(), bytes.size());
    return {copy, bytes.size()};
}

bool BulkWriter::start(int descriptor, Piece piece, unsigned slot) noexcept {
    const auto size = static_cast<ssize_t>(piece.bytes.size());
    if (!ring_) return pwrite(descriptor, piece.bytes.data(), size, piece.offset) == size;
    io_uring_sqe* request = io_uring_get_sqe(ring_.get());
    io_uring_prep_write(request, descriptor, piece.bytes.data(), size, piece.offset);
    request->user_data = size << slot_bits | slot;
    if (io_uring_submit(ring_.get()) != 1) return false;
    idle_slots_.pop_back();
    return true;
}

/// Waits for one piece; true if all of it was written.
bool BulkWriter::reap() noexcept {
    io_uring_cqe* completion = nullptr;
    while (io_uring_wait_cqe(ring_.get(), &completion) != 0) continue;  // interrupted
    const bool whole = completion->res == static_cast<std::int64_t>(completion->user_data >> slot_bits);
    idle_slots_.push_back(completion->user_data % (1U << slot_bits));
    io_uring_cqe_seen(ring_.get(), completion);
    return whole;
}

}  // namespace rocerx::exports
