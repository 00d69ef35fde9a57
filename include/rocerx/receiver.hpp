// Receiving: a Receiver runs a configuration, and each of its Streams hands out buffers.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <memory>
#include <optional>
#include <rocerx/buffer.hpp>
#include <rocerx/config.hpp>
#include <rocerx/counters.hpp>
#include <rocerx/log.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace rocerx {

namespace receiver {
class Pool;
}

/// The outcome of a bounded wait: a buffer, the end, or neither if the time ran out.
struct Next {
    std::optional<Buffer> buffer;
    bool ended = false;      ///< the receiver has stopped and every buffer has been handed out
    std::size_t stream = 0;  ///< whose buffer it is, as an index into Config::streams

    explicit operator bool() const noexcept { return buffer.has_value(); }
};

/// A handle to one stream. Copies are cheap and stay valid after the receiver is gone. Any thread may call any member,
/// several at once; each buffer goes to exactly one caller, and buffers leave in the order in which they closed.
///
/// If the source fails, the buffers received until then are handed out first, and then next() and try_next() throw
/// the Error in place of the end.
class Stream {
public:
    class Iterator;

    /// Made by Receiver::stream().
    explicit Stream(std::shared_ptr<receiver::Pool> pool) noexcept : pool_{std::move(pool)} {}

    /// The settings in force, with the QPN, Q_Key, R_Key and address to program into the sender.
    const StreamConfig& config() const noexcept;

    /// Waits for the next buffer; empty at the end.
    std::optional<Buffer> next() const;
    /// Waits for at most `timeout`.
    Next next(std::chrono::nanoseconds timeout) const;
    /// Does not wait, and makes no system call unless fd() is in use.
    Next try_next() const { return next(std::chrono::nanoseconds::zero()); }

    /// A descriptor for poll or epoll, readable while a buffer or the end may be waiting. Call try_next() until it
    /// gives no buffer; that clears it. Never read or close it. It lives as long as any handle to the stream.
    int fd() const;

    /// Delivers the open buffers now. Returns once the lcore has done so. Under ReceiverOptions::polled and over a
    /// capture it returns at once, and takes effect before the next frame.
    void flush() const;
    /// The same, and forgets the sender: its next packet starts an acquisition. Call it before resetting the sender.
    void resync() const;

    /// `for (auto buffer : stream)` calls next() until the end.
    Iterator begin() const;
    std::default_sentinel_t end() const noexcept { return {}; }

private:
    std::shared_ptr<receiver::Pool> pool_;
};

/// An input iterator over a stream's buffers, for one thread. It lets go of a buffer before it waits for the next.
class Stream::Iterator {
public:
    using value_type = Buffer;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Stream stream) : stream_{std::move(stream)}, buffer_{stream_.next()} {}

    const Buffer& operator*() const { return *buffer_; }  // NOLINT(bugprone-unchecked-optional-access)
    const Buffer* operator->() const { return &**this; }
    Iterator& operator++() {
        buffer_.reset();
        buffer_ = stream_.next();
        return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const noexcept { return !buffer_; }

private:
    Stream stream_;
    std::optional<Buffer> buffer_;
};

inline Stream::Iterator Stream::begin() const { return Iterator{*this}; }

/// A pcapng file of received frames, each with its verdict as a comment.
struct CaptureOptions {
    std::filesystem::path file;  ///< must not exist yet; empty: no capture
    bool all_frames = false;     ///< not only the dropped ones
    std::uint64_t max_bytes = std::uint64_t{256} << 20;
};

/// How a Receiver fits into its host program.
struct ReceiverOptions {
    /// Takes warnings and explained drops. It is called by one thread at a time, never an lcore, and must not stop or
    /// destroy the receiver. Empty: nothing is logged.
    Log log;

    /// Replays this capture instead of opening ports, and needs no EAL. The replay runs on the capture's timestamps,
    /// waits for free buffers instead of dropping, and ends with the file.
    std::filesystem::path pcap;
    /// With `pcap`: writes the frames that would have been sent (ACKs, NAKs, CNPs, ARP) to this new capture.
    std::filesystem::path replies;

    /// The EAL lcores that the receiver may occupy. Empty: the EAL's workers.
    std::vector<unsigned> lcores;
    /// Occupies no lcore: the host calls Receiver::poll() from its own loop. A replay has its own thread either way.
    bool polled = false;

    CaptureOptions capture;
};

/// Receives the streams of a configuration. It installs no signal handler and never prints or exits. Unless it replays
/// a capture, the EAL must run from its construction until it has stopped. With no stream it only listens: see
/// summary().
class Receiver {
public:
    /// Validates the configuration, finds the ports, and maps every buffer. Throws ConfigError or Error.
    explicit Receiver(Config config, ReceiverOptions options = {});
    /// Stops. Held buffers and Stream handles stay valid. No other thread may be inside a member.
    ~Receiver();
    Receiver(const Receiver&) = delete;
    Receiver& operator=(const Receiver&) = delete;

    /// Starts the ports and returns once they are polled; does nothing after stop(). Throws Error, also if called
    /// twice. Call it on the EAL's main lcore, which DPDK requires to launch workers.
    void start();

    /// Drains the ports for a bounded time, delivers the open buffers and ends every stream. It does not wait for
    /// consumers, and may be called again. Any thread; under `polled`, not while another is in poll().
    void stop();

    /// Under `polled`: takes one burst from every queue and serves timeouts. Returns the number of frames. One thread.
    std::size_t poll();

    /// Throws ConfigError, listing the names, if there is no such stream. Any thread.
    Stream stream(std::string_view name) const;
    /// In the configuration's order. Any thread.
    const std::vector<Stream>& streams() const noexcept;

    /// Waits at most `timeout` for a buffer of any stream, taking the streams in turn; ended once all have. Throws as
    /// Stream::next() does. Any thread, several at once.
    Next next(std::chrono::nanoseconds timeout);

    /// Every counter; final once stop() has returned or the streams have ended. Any thread.
    Statistics statistics() const;

    /// Lines of text on the flows and faults heard by a receiver with no stream, and on what the `capture` holds. Any
    /// thread.
    std::string summary() const;

    /// Moves the calling thread, and the threads that it makes later, off the CPUs on which the receiver polls, if the
    /// host has others. Threads inherit the main lcore's CPU, so this matters when the receiver polls there too.
    void keep_thread_off_lcores() const;

    /// Any thread.
    const Config& config() const noexcept;

private:
    class Implementation;
    std::unique_ptr<Implementation> implementation_;
};

/// What a Receiver would do, as lines of text: ports, queues, flow rules, lcores, NUMA nodes and memory. It needs the
/// EAL, but starts no port and maps no buffer. Throws as Receiver's constructor does. Any thread.
std::string describe_plan(const Config& config, const ReceiverOptions& options = {});

}  // namespace rocerx
