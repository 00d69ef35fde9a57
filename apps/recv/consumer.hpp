// The thread that takes every stream's buffers, apart from the one that may block on a terminal.
#pragma once

#include <atomic>
#include <exception>
#include <future>
#include <rocerx/receiver.hpp>
#include <string>
#include <thread>
#include <vector>

#include "export/recorder.hpp"

namespace rocerx::app::recv {

class Consumer {
public:
    /// Passes the first `count` buffers of each stream (0: all) to `recorder`, which may be null.
    Consumer(Receiver& receiver, exports::Recorder* recorder, std::uint64_t count);
    ~Consumer() { finish(); }

    /// Waits for a reason to stop: the source's end, enough buffers or a failure. False at the deadline.
    bool wait_until(std::chrono::steady_clock::time_point deadline) const;

    /// Stops the receiver and takes what is left. The members below may be called after it.
    void finish();

    std::exception_ptr failure() const { return failure_; }
    bool has_enough() const noexcept { return count_ && streams_done_ == tallies_.size(); }
    /// The streams whose buffers, up to `count`, lack data or hold damaged data.
    std::vector<std::string> lossy_streams() const;

private:
    struct Tally {
        std::uint64_t taken = 0, next_sequence = 0;
        bool lossy = false;
    };

    void run() noexcept;
    void take(std::size_t stream, Buffer buffer);
    void ask_to_stop();

    Receiver& receiver_;
    exports::Recorder* recorder_;
    std::uint64_t count_;
    std::vector<Tally> tallies_;
    std::size_t streams_done_ = 0;
    std::exception_ptr failure_;
    std::atomic<bool> interrupted_{false};
    bool asked_to_stop_ = false;
    std::promise<void> stop_;
    std::future<void> stop_asked_ = stop_.get_future();
    std::thread thread_;
};

}  // namespace rocerx::app::recv
