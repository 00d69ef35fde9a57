// Takes each frame of a burst to its stream, or settles it on the spot.
#pragma once

#include "pipeline/directory.hpp"
#include "pipeline/sorter.hpp"
#include "pipeline/stream.hpp"

namespace rocerx::pipeline {

class Dispatcher {
public:
    /// `streams` are those of `setup`, in its order.
    Dispatcher(const Setup& setup, std::span<const std::unique_ptr<Stream>> streams, Context& context);

    void dispatch(std::span<const wire::Frame> burst) noexcept;

    std::vector<Handoff> handoffs;

private:
    using Frames = std::span<const wire::Frame>;

    /// Where a loop over frames has stopped.
    struct Stop {
        std::size_t index;
        bool refused;  ///< that frame needs parsing
    };

    void dispatch_directly(Frames burst, std::size_t begin) noexcept;
    void guess_streams(Frames burst, std::size_t begin) noexcept;
    std::size_t follow_one(Stream& stream, Frames frames, Crew* crew = nullptr) noexcept;
    std::size_t follow_guesses(Frames burst, std::size_t begin) noexcept;
    template <class W, bool interleaved>
    [[gnu::noinline]] Stop receive_recalled(Frames burst, std::size_t index) noexcept;
    std::size_t drop_flood(Frames frames) noexcept;
    std::size_t share_streaks(Frames burst) noexcept;
    template <class W>
    void share_packets(Frames burst, std::size_t begin) noexcept;
    template <class W>
    Crew::Job parse_and_forecast(const wire::Frame& frame, std::uint8_t* next) const noexcept;
    template <class Mover>
    [[gnu::noinline]] void receive(const wire::Frame& frame, unsigned index, Mover& mover) noexcept;
    void receive_unusual(const wire::Frame& frame, unsigned index, const wire::Packet& packet) noexcept;
    void reject(const wire::Frame& frame, Drop reason) noexcept;
    const Directory::Entry* find_stream(const wire::Packet& packet) const noexcept;

    /// How many frames ahead a stream's state is fetched.
    static constexpr std::size_t lookahead = 2;

    Context& context_;
    std::uint16_t udp_port_;
    bool several_streams_, only_datagrams_ = true;
    Directory directory_;
    std::vector<std::pair<IpAddress, std::uint32_t>> groups_;  ///< multicast address and QPN
    // The last packet that was parsed for a stream is the guess at the next.
    Stream* latest_ = nullptr;
    std::size_t bth_offset_ = 0;
    std::array<Stream*, max_burst + lookahead> guesses_{};  ///< for each frame, where there are several streams
    std::array<kernels::Streak*, max_burst + kernels::streaks_ahead> streaks_{};  ///< theirs
    Sorter sorter_;
    Crew* crew_ = nullptr;
    Stream* crewed_ = nullptr;
    std::array<const HeaderMemo*, max_burst> recalled_{};
};

}  // namespace rocerx::pipeline
