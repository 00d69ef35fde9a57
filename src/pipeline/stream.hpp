// One queue pair: its filter, its transport's rules and its placement, in that order.
//
// A packet that is like the one before it and whose place is free goes the fast way: it is copied while its ICRC is
// computed, and committed if that holds. Every other packet goes the slow way (stream.cpp), ICRC first.
#pragma once

#include <variant>

#include "pipeline/accounts.hpp"
#include "pipeline/pipeline.hpp"
#include "pipeline/suspects.hpp"
#include "pipeline/timers.hpp"
#include "placement/arrival.hpp"
#include "placement/region.hpp"
#include "placement/sequenced.hpp"
#include "transport/assembly.hpp"
#include "transport/filter.hpp"
#include "transport/neighbours.hpp"

namespace rocerx::pipeline {

/// What the streams of one pipeline share.
struct Context {
    explicit Context(const Setup& setup);

    bool is_for_us(const wire::Packet& packet) const noexcept {
        return takes_any_destination || neighbours.is_ours(packet.destination_ip());
    }

    Time now{};
    const kernels::Kernel& kernel;
    Accounts accounts;
    std::vector<Stream*> replying;  ///< RC streams with a reply to send after this burst
    Timers timers;
    transport::Replies replies;
    transport::Neighbours neighbours;
    bool takes_any_destination;
};

class alignas(64) Stream {
public:
    Stream(const StreamBinding& binding, Context& context, bool streaming);

    /// `mover` does the ICRC and the copy, or has had them done:
    ///     bool move(Outlet&, std::uint8_t* to, const Fragment&, bool check)   both; true if the ICRC holds
    ///     bool icrc_holds(const Packet&, bool check)                          for a packet that goes the slow way
    template <class Mover>
    [[gnu::always_inline]] void receive(const wire::Frame& frame, const wire::Packet& packet, Mover& mover) noexcept {
        using namespace placement;
        bool done = false;
        if (placer_.index() == 0) {
            done = datagram_ ? try_fast<Sequenced, true>(frame, packet, mover)
                             : try_fast<Sequenced, false>(frame, packet, mover);
        } else if (placer_.index() == 1) {
            done = datagram_ ? try_fast<Arrival, true>(frame, packet, mover)
                             : try_fast<Arrival, false>(frame, packet, mover);
        } else {
            done = try_fast<Region, false>(frame, packet, mover);
        }
        if (!done) [[unlikely]]
            receive_slowly(frame, packet, mover.icrc_holds(packet, checks_icrc_));
    }

    /// Bytes that other lcores may write before the packet's turn comes; `next` is where the last such ended.
    struct Forecast {
        std::uint8_t* to = nullptr;
        const std::uint8_t* from = nullptr;
        std::uint32_t size = 0;
    };
    Forecast forecast(const wire::Packet& packet, std::uint8_t* next) const noexcept;

    void send_reply() noexcept;
    /// Begins to wait for silence.
    void arm() noexcept;
    /// Acts on the silence so far, when the timer that arm() set is due.
    void tick() noexcept;
    void serve(Request request) noexcept;
    void finish() noexcept;

    const StreamConfig& config() const noexcept { return config_; }
    placement::Outlet& outlet() noexcept { return outlet_; }

private:
    using Placer = std::variant<placement::Sequenced, placement::Arrival, placement::Region>;

    template <class Kind, bool datagram, class Mover>
    [[gnu::always_inline]] bool try_fast(const wire::Frame& frame, const wire::Packet& packet, Mover& mover) noexcept {
        if (!flow_.matches(packet, datagram) || (!datagram && !is_in_sequence(packet))) [[unlikely]]
            return false;
        if (assembly_.check<datagram>(packet)) [[unlikely]]
            return false;
        const placement::Fragment fragment = assembly_.fragment<datagram>(packet, time_of(frame));
        Kind& placer = *std::get_if<Kind>(&placer_);
        const placement::Target target = placer.locate(fragment);
        if (!target.to || !mover.move(outlet_, target.to, fragment, checks_icrc_)) [[unlikely]]
            return false;
        note_arrival(frame, packet);
        placer.commit(fragment, target);
        datagram ? context_.accounts.accept(frame, config_) : note_placed(frame, fragment);
        return true;
    }

    bool is_in_sequence(const wire::Packet& packet) const noexcept {
        if (!packet.op.first) return assembly_.continues(packet);
        return !assembly_.is_open() && (!reliable_ || packet.psn() == responder_.expected());
    }

    Time time_of(const wire::Frame& frame) const noexcept { return frame.time.count() ? frame.time : context_.now; }

    [[gnu::always_inline]] void note_arrival(const wire::Frame& frame, const wire::Packet& packet) noexcept {
        last_heard_ = context_.now;
        if (packet.ecn_marked()) [[unlikely]]
            note_congestion(frame, packet);
    }

    // The packets of a SEND stand or fall together; what a WRITE has placed stays.
    [[gnu::always_inline]] void note_placed(const wire::Frame& frame, const placement::Fragment& fragment) noexcept {
        assembly_.advance(fragment);
        if (fragment.last || fragment.packet.op.operation == wire::Operation::write) {
            context_.accounts.accept_held(std::exchange(held_, 0));
            context_.accounts.accept(frame, config_);
        } else {
            ++held_;
            context_.accounts.hold();
            context_.accounts.show_accepted(frame, config_);
        }
        if (!reliable_) return;
        responder_.executed(fragment.packet);
        queue_reply();
    }

    void queue_reply() noexcept {
        if (responder_.has_reply() && !std::exchange(replying_, true)) context_.replying.push_back(this);
    }

    static Placer make_placer(const StreamConfig& config, placement::Outlet& outlet);
    void note_congestion(const wire::Frame& frame, const wire::Packet& packet) noexcept;
    void receive_slowly(const wire::Frame& frame, const wire::Packet& packet, bool icrc_holds) noexcept;
    std::optional<Drop> screen(const wire::Packet& packet) const noexcept;
    bool receive_reliable(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept;
    bool receive_unreliable(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept;
    std::optional<Drop> check_unreliable(const wire::Packet& packet) noexcept;
    std::optional<Drop> place(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept;
    void abandon() noexcept;
    void drop(const wire::Frame& frame, const wire::Packet& packet, Drop reason) noexcept;
    void note(placement::Silence silence) noexcept;
    void close(CloseReason reason) noexcept;

    // In stream_suspects.cpp.
    bool set_aside(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept;
    void add_suspect(const Suspect& suspect) noexcept;
    void confirm(placement::Key key, Sender sender) noexcept;
    void age_suspects(const wire::Packet& ordinary) noexcept;
    void settle_suspects(bool only_at_start) noexcept;
    template <class Choose>
    void release(Choose chosen) noexcept;

    /// Calls `action` with the placer if it orders by sequence or address.
    template <class Action>
    void if_ordered(Action action) noexcept {
        if (auto* sequenced = std::get_if<placement::Sequenced>(&placer_)) action(*sequenced);
        if (auto* region = std::get_if<placement::Region>(&placer_)) action(*region);
    }

    // What the fast way touches comes first.
    transport::KnownFlow flow_;  ///< cleared whenever the next packet needs the slow way
    Context& context_;
    Time last_heard_{};
    const StreamConfig& config_;
    bool datagram_, reliable_, checks_icrc_, replying_ = false;
    std::uint32_t held_ = 0;  ///< packets of the open SEND
    transport::Assembly assembly_;
    transport::Responder responder_;
    placement::Outlet outlet_;
    Placer placer_;

    transport::Filter filter_;
    Suspects suspects_;
    transport::ReturnPath return_path_;
    Sender message_sender_;
    Time next_cnp_{}, silent_since_{};
    std::uint8_t noted_silences_ = 0;  ///< a bit for each Silence since `silent_since_`
    bool armed_ = false, flush_after_message_ = false;
    placement::Key repeated_key_ = 0;
    unsigned repeats_ = 0;
};

}  // namespace rocerx::pipeline
