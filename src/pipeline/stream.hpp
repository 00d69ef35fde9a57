// One queue pair: its filter, its transport's rules and its placement, in that order.
//
// A packet that is like the one before it and whose place is free goes the fast way: it is copied while its ICRC is
// computed, and committed if that holds. If it is in order too, it opens a streak, and the kernel takes the packets
// that continue that without the stream's help. Every other packet goes the slow way (stream.cpp), ICRC first.
#pragma once

#include <variant>

#include "pipeline/context.hpp"
#include "pipeline/crew.hpp"
#include "pipeline/header_memo.hpp"
#include "pipeline/movers.hpp"
#include "pipeline/suspects.hpp"
#include "placement/arrival.hpp"
#include "placement/region.hpp"
#include "placement/sequenced.hpp"
#include "transport/assembly.hpp"
#include "transport/filter.hpp"

namespace rocerx::pipeline {

/// What is known at compile time of a stream's fast way.
template <class Kind, bool is_datagram>
struct Way {
    using Placer = Kind;
    static constexpr bool datagram = is_datagram, writes = std::is_same_v<Kind, placement::Region>;

    /// The same packet, with what is known of it stated as constants.
    [[gnu::always_inline]] static wire::Packet narrow(const wire::Packet& packet, bool first, bool last) noexcept {
        first |= datagram, last |= datagram;
        const wire::OpcodeInfo op{writes ? wire::Operation::write : wire::Operation::send,
                                  packet.op.transport,
                                  first,
                                  last,
                                  last && packet.op.immediate,
                                  writes && first,
                                  packet.op.header_size};
        return {packet.ip,           packet.bth, packet.payload, packet.payload_size,
                packet.covered_size, op,         packet.tag,     packet.ipv6};
    }
};

class alignas(64) Stream {
public:
    Stream(const StreamBinding& binding, Context& context, bool streaming);

    /// Calls `action` with the stream's Way, so that a loop over many packets can choose its code once.
    template <class Action>
    [[gnu::always_inline]] auto with_way(Action action) const noexcept {
        using namespace placement;
        if (placer_.index() == 0) return datagram_ ? action(Way<Sequenced, true>{}) : action(Way<Sequenced, false>{});
        if (placer_.index() == 1) return datagram_ ? action(Way<Arrival, true>{}) : action(Way<Arrival, false>{});
        return action(Way<Region, false>{});
    }
    bool shares_way_with(const Stream& other) const noexcept { return way_ == other.way_; }

    // Among many streams, each one's state has left the first-level cache by its next packet. These two fetch what
    // the fast way touches: the stream itself, and one packet later what it points to.
    [[gnu::always_inline]] void prefetch() const noexcept {
        const auto fetch = [](const void* begin, std::size_t lines) {
#pragma GCC unroll 8
            for (std::size_t i = 0; i < lines; ++i) __builtin_prefetch(static_cast<const char*>(begin) + 64 * i);
        };
        fetch(this, 5);
        fetch(&outlet_, 1);
        fetch(&outlet_.streak, 2);
        fetch(&placer_, 4);
    }
    template <class W>
    [[gnu::always_inline]] void prefetch_records() const noexcept {
        placer_as<const typename W::Placer>(placer_).prefetch();
    }

    /// `mover` does the ICRC and the copy, or has had them done:
    ///     bool move(Outlet&, std::uint8_t* to, const Fragment&, bool check)   both; true if the ICRC holds
    ///     bool icrc_holds(const Packet&, bool check)                          for a packet that goes the slow way
    template <class Mover>
    [[gnu::always_inline]] void receive(const wire::Frame& frame, const wire::Packet& packet, Mover& mover) noexcept {
        end_streak();
        const bool done = with_way([&]<class W>(W) {
            return flow_.matches(packet, W::datagram) && !assembly_.check_shape(packet) &&
                   try_fast<W>(frame, packet, mover);
        });
        if (!done) [[unlikely]]
            return receive_slowly(frame, packet, mover.icrc_holds(packet, checks_icrc_));
        if (packet.ecn_marked()) [[unlikely]]
            return note_congestion(frame, packet);
        HeaderMemo& memo = memos_[memo_index(packet.opcode())];
        if (memo.empty() && packet.qpn() != wire::multicast_qpn) [[unlikely]]
            memo.remember(frame, packet);
    }

    /// The memo of these headers, if there is one. `bth_offset` is a guess; a wrong one finds none.
    template <class W>
    [[gnu::always_inline]] const HeaderMemo* recall(const wire::Frame& frame, std::size_t bth_offset) const noexcept {
        if (!W::datagram && frame.size < bth_offset) return nullptr;
        const HeaderMemo& memo = memos_[W::datagram ? 0 : memo_index(frame.data[bth_offset])];
        return memo.matches(frame) ? &memo : nullptr;
    }

    /// The fast way, for a packet of a known flow and a good shape. False if it needs the slow one.
    template <class W, class Mover>
    [[gnu::always_inline]] bool try_fast(const wire::Frame& frame, const wire::Packet& packet, Mover& mover,
                                         const HeaderMemo* memo = nullptr) noexcept {
        // Each position in a message gets its own copy of the code, in which the others' rules fold away.
        if (W::datagram || (packet.op.first && packet.op.last))
            return go_fast<W>(frame, W::narrow(packet, true, true), mover, memo);
        if (!packet.op.first && !packet.op.last) return go_fast<W>(frame, W::narrow(packet, false, false), mover, memo);
        if (packet.op.first) return go_fast<W>(frame, W::narrow(packet, true, false), mover, memo);
        return go_fast<W>(frame, W::narrow(packet, false, true), mover, memo);
    }

    /// The same for a frame that `memo` recalls, which may then open a streak.
    template <class W>
    [[gnu::always_inline]] bool try_recalled(const wire::Frame& frame, const HeaderMemo& memo,
                                             DirectMover& mover) noexcept {
        end_streak();
        return try_fast<W>(frame, memo.packet(frame), mover, &memo);
    }

    kernels::Streak& streak() noexcept { return outlet_.streak; }
    bool has_streak() const noexcept { return outlet_.streak.part; }
    /// Writes down what the streak has taken. The ledger has those packets as accepted, which is right for datagrams;
    /// the other transports need this before their burst ends.
    [[gnu::always_inline]] void catch_up() noexcept {
        if (outlet_.streak.psn != recorded_) commit_streak();
    }
    /// Before anything else looks at the stream's state.
    [[gnu::always_inline]] void end_streak() noexcept {
        if (!has_streak()) return;
        catch_up();
        streak().part = nullptr;
        streak().turn = streak().limit = recorded_;
    }

    /// How many packets went the fast way out of order since the last call.
    std::uint32_t take_disorder() noexcept { return std::exchange(disorder_, 0); }
    /// The memo of the stream's messages, and their placer if each is one packet that may come in any order, and would
    /// gain by coming in a streak.
    std::pair<const HeaderMemo&, const placement::Sequenced*> order_of_messages() const noexcept {
        const bool sortable = !reliable_ && !memos_[0].empty() && memos_[0].model().op.last && outlet_.streams();
        return {memos_[0], sortable ? std::get_if<placement::Sequenced>(&placer_) : nullptr};
    }

    /// The packet's work for a crew, with the place where its payload will probably go. `next` is where the last such
    /// place in the burst ends. `recalled` packets have passed the checks that a memo stands for.
    template <class W>
    [[gnu::always_inline]] Crew::Job forecast(const wire::Packet& packet, bool recalled,
                                              std::uint8_t* next) const noexcept {
        const Crew::Job only_icrc{packet.covered()};
        if (!recalled && (!flow_.matches(packet, W::datagram) || assembly_.check_shape(packet))) return only_icrc;
        if (!W::datagram && !next && !is_in_sequence(packet)) return only_icrc;
        const wire::Packet narrowed = W::narrow(packet, packet.op.first, packet.op.last);
        const placement::Fragment fragment = assembly_.fragment(narrowed, {});
        std::uint8_t* to = placer_as<const typename W::Placer>(placer_).forecast(fragment, next);
        return {packet.covered(), to >= next ? to : nullptr, fragment.data, fragment.size};
    }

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

    template <class W, class Mover>
    [[gnu::always_inline]] bool go_fast(const wire::Frame& frame, const wire::Packet& packet, Mover& mover,
                                        const HeaderMemo* memo) noexcept {
        if (!W::datagram && (!is_in_sequence(packet) || assembly_.check_progress(packet))) [[unlikely]]
            return false;
        const placement::Fragment fragment = assembly_.fragment(packet, time_of(frame));
        auto& placer = placer_as<typename W::Placer>(placer_);
        const placement::Target target = placer.locate(fragment);
        if (!target.to) [[unlikely]]
            return false;
        if (!mover.move(outlet_, target.to, fragment, checks_icrc_)) [[unlikely]] {
            leave_fast_way();
            return false;
        }
        last_heard_ = context_.now;
        disorder_ += !target.in_order;
        placer.commit(fragment, target);
        W::datagram ? context_.accounts.accept(frame, config_) : note_placed(frame, fragment);
        // The Carry has to hold the end of this payload, as it does wherever copies stream.
        if (memo && (fragment.last || !fragment.first) && target.in_order && streak().end == target.to + fragment.size)
            open_streak(frame, *memo, fragment.offset);
        return true;
    }

    template <class Kind, class Variant>
    static Kind& placer_as(Variant& placer) noexcept {
        auto* kind = std::get_if<std::remove_const_t<Kind>>(&placer);
        if (!kind) __builtin_unreachable();
        return *kind;
    }

    /// A message's first, middle and last packets each have their own.
    static unsigned memo_index(std::uint8_t opcode) noexcept {
        static constexpr auto table = [] {
            std::array<std::uint8_t, wire::opcodes.size()> indices{};
            for (std::size_t i = 0; i < indices.size(); ++i)
                indices[i] = wire::opcodes[i].first ? 0 : 1 + wire::opcodes[i].last;
            return indices;
        }();
        return table[opcode];
    }

    /// Before the slow way, or anything that happens between packets.
    [[gnu::noinline]] void leave_fast_way() noexcept {
        end_streak();
        flow_.clear();
        for (HeaderMemo& memo : memos_) memo.clear();
        if (auto* region = std::get_if<placement::Region>(&placer_)) region->catch_up();
    }

    bool is_in_sequence(const wire::Packet& packet) const noexcept {
        if (!packet.op.first) return assembly_.continues(packet);
        return !assembly_.is_open() && (!reliable_ || packet.psn() == responder_.expected());
    }

    Time time_of(const wire::Frame& frame) const noexcept { return frame.time.count() ? frame.time : context_.now; }

    // The packets of a SEND stand or fall together; what a WRITE has placed stays.
    [[gnu::always_inline]] void note_placed(const wire::Frame& frame, const placement::Fragment& fragment) noexcept {
        assembly_.advance(fragment);
        if (fragment.last || fragment.packet.op.operation == wire::Operation::write) {
            if (!fragment.first && held_) context_.accounts.accept_held(std::exchange(held_, 0));
            context_.accounts.accept(frame, config_);
        } else {
            ++held_;
            context_.accounts.hold();
            context_.accounts.show_accepted(frame, config_);
        }
        if (reliable_ && responder_.executed(fragment.packet)) queue_reply();
    }

    void queue_reply() noexcept {
        if (!std::exchange(replying_, true)) context_.replying.push_back(this);
    }

    static Placer make_placer(const StreamConfig& config, placement::Outlet& outlet);
    void note_congestion(const wire::Frame& frame, const wire::Packet& packet) noexcept;
    void receive_slowly(const wire::Frame& frame, const wire::Packet& packet, bool icrc_holds) noexcept;
    void drop_corrupt(const wire::Frame& frame, const wire::Packet& packet) noexcept;
    std::optional<Drop> screen(const wire::Packet& packet) const noexcept;
    bool receive_reliable(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept;
    bool receive_unreliable(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept;
    std::optional<Drop> check_unreliable(const wire::Packet& packet) noexcept;
    std::optional<Drop> place(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept;
    void abandon() noexcept;
    Verdict verdict_on(const wire::Packet& packet, Drop reason) noexcept;
    void drop(const wire::Frame& frame, const wire::Packet& packet, Drop reason) noexcept;
    void note(placement::Silence silence) noexcept;
    void close(CloseReason reason) noexcept;

    // In stream_streaks.cpp.
    void open_streak(const wire::Frame& frame, const HeaderMemo& memo, std::uint64_t offset) noexcept;
    bool lay_out_messages(const HeaderMemo& last) noexcept;
    void lay_out(unsigned index, const HeaderMemo& memo, std::uint32_t packets, unsigned next) noexcept;
    void commit_streak() noexcept;

    // In stream_suspects.cpp.
    bool set_aside(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept;
    bool set_aside_first(const wire::Frame& frame, const wire::Packet& packet, bool flagged) noexcept;
    placement::Suspicion suspicion_of(const wire::Packet& packet, placement::Key key) noexcept;
    void add_suspect(const Suspect& suspect) noexcept;
    void confirm(placement::Key key, Sender sender) noexcept;
    void age_suspects(const wire::Packet& ordinary) noexcept;
    void settle_suspects(bool final) noexcept;
    template <class Choose>
    void release(Choose chosen) noexcept;

    template <class Action>
    auto with_placer(Action action) noexcept {
        return with_way([&]<class W>(W) { return action(placer_as<typename W::Placer>(placer_)); });
    }

    /// Calls `action` with the placer if it orders by sequence or address.
    template <class Action>
    void if_ordered(Action action) noexcept {
        if (auto* sequenced = std::get_if<placement::Sequenced>(&placer_)) action(*sequenced);
        if (auto* region = std::get_if<placement::Region>(&placer_)) action(*region);
    }

    // What the fast way touches comes first.
    Context& context_;
    Time last_heard_{};
    const StreamConfig& config_;
    bool datagram_, reliable_, checks_icrc_, replying_ = false;
    std::uint8_t way_;
    std::uint32_t held_ = 0;  ///< packets of the open SEND
    std::uint32_t disorder_ = 0;
    std::uint32_t recorded_ = 0;  ///< the PSN of the streak's first packet that is not written down
    placement::Cycle cycle_{};    ///< of the streak
    transport::Assembly assembly_;
    std::array<HeaderMemo, 3> memos_;
    placement::Outlet outlet_;
    Placer placer_;
    transport::Responder responder_;
    transport::KnownFlow flow_;

    transport::Filter filter_;
    Suspects suspects_;
    transport::ReturnPath return_path_;
    Sender message_sender_;
    Time next_cnp_{}, silent_since_{};
    std::uint8_t noted_silences_ = 0;  ///< a bit for each Silence since `silent_since_`
    bool armed_ = false, flush_after_message_ = false;
    placement::Key repeated_key_ = 0;
    unsigned repeats_ = 0, corrupt_in_a_row_ = 0;
};

}  // namespace rocerx::pipeline
