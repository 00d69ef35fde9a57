// Any sequence of packets with valid ICRCs, silences and requests, against any kind of stream. The rig checks the
// guard bytes, the delivered buffers and the ledger; a twin with streaks or a crew must end up with the same.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <iostream>

#include "config/emit.hpp"
#include "fuzz/inspector.hpp"
#include "pipeline/model.hpp"

namespace {

using namespace rocerx;
using namespace rocerx::test;
using fuzz::require;

constexpr std::uint8_t filler = 0x42;

StreamConfig choose_stream(FuzzedDataProvider& input) {
    auto transport = Transport(input.ConsumeIntegralInRange(0, 2));
    const auto kind = Kind(input.ConsumeIntegralInRange(0, 5));
    if (kind == Kind::write && transport == Transport::ud) transport = Transport::uc;
    StreamConfig config = Scenario{input.ConsumeIntegral<std::uint16_t>(), kind, transport}.config;
    config.messages_per_buffer = std::min<std::uint64_t>(config.messages_per_buffer, 40);
    config.buffer_size = std::min<std::uint64_t>(config.buffer_size, 3000);
    config.buffers = input.ConsumeIntegralInRange(kind == Kind::packed ? 2 : 1, 4);
    config.reorder_window = input.PickValueInArray({0, 2, 64});
    config.close_on_immediate = kind == Kind::write && input.ConsumeBool();
    if (input.ConsumeBool()) config.first_psn.reset();
    return config;
}

/// Lets the sender stray from what it would do next.
void mislead(FuzzedDataProvider& input, Source& source) {
    const std::int64_t step =
        input.ConsumeBool() ? input.ConsumeIntegral<std::int8_t>() : input.ConsumeIntegral<std::int64_t>();
    switch (input.ConsumeIntegralInRange(0, 5)) {
        case 0:
            source.headers.psn = wire::Psn{source.headers.psn.value() + std::uint64_t(step)};
            break;
        case 1:
            source.count += step;
            break;
        case 2:
            source.headers.address += step;
            break;
        case 3:
            source.headers.source_qpn = step & 1;
            break;
        case 4:
            source.immediate = !source.immediate;
            break;
        default:
            source = Source{source.config};
    }
}

Bytes odd_packet(FuzzedDataProvider& input, Source& source) {
    wire::Headers headers = source.headers;
    headers.opcode = input.ConsumeIntegral<std::uint8_t>();
    headers.write_length = input.PickValueInArray<std::uint32_t>({0, 1, 256, 512, 700, ~0U});
    headers.padded = input.ConsumeBool();
    source.headers.psn = headers.psn + 1;
    return source.frame(headers, Bytes(input.PickValueInArray({0, 1, 188, 256, 257, 4097}), filler));
}

/// Adds to the packets in flight, or disturbs them.
void make_traffic(FuzzedDataProvider& input, Source& source, Frames& flight) {
    const auto any = [&] { return flight.begin() + input.ConsumeIntegralInRange<std::size_t>(0, flight.size() - 1); };
    const int action = input.ConsumeIntegralInRange(0, flight.empty() ? 2 : 6);
    if (action == 0) {
        const std::size_t size =
            source.config.message_size ? source.config.message_size : input.PickValueInArray({0, 5, 256, 600});
        for (int left = input.ConsumeIntegralInRange(1, 32); left > 0; --left)
            for (Bytes& frame : source.message(input.remaining_bytes() % 200, size)) flight.push_back(std::move(frame));
    }
    if (action == 1) mislead(input, source);
    if (action == 2) flight.push_back(odd_packet(input, source));
    if (action == 3) flight.erase(any());
    if (action == 4) flight.push_back(Bytes{*any()});
    if (action == 5) std::iter_swap(any(), flight.end() - 1);
    if (action == 6) flight.back() = corrupted(flight.back());
}

void intervene(Rig& rig, int action) {
    if (action < 3) rig.wait(std::array{0ms, 11ms, 11000ms}[action]);
    if (action == 3 || action == 4) rig.hold(action == 3);
    if (action == 5) rig.request(pipeline::Request::flush);
    if (action == 6) rig.request(pipeline::Request::resync);
}

/// Whatever came before, a sender that starts afresh after a silence is received whole.
void check_recovery(Rig& rig) {
    if (rig.config.transport == Transport::rc) rig.request(pipeline::Request::resync);
    rig.hold(false);
    rig.wait(11s);
    const std::uint64_t before = rig.counters().messages;
    Source source{rig.config};
    for (int id = 1000; id < 1010; ++id)
        rig.feed(source.message(id, std::max<std::size_t>(rig.config.message_size, 1)));
    rig.wait(11s);
    if (rig.counters().messages == before + 10) return;
    std::cerr << to_yaml({.streams = {rig.config}}) << "took " << rig.counters().messages - before
              << " of 10 messages\n";
    for (const Delivered& buffer : rig.buffers) {
        std::cerr << name(buffer.info.closed) << " at PSN " << buffer.info.first_psn << ':';
        for (const std::int64_t id : buffer.ids()) std::cerr << ' ' << id;
        std::cerr << '\n';
    }
    std::abort();
}

bool shows_stale_bytes(const Delivered& buffer) {
    const Bytes stale(8, 0xee);
    return std::search(buffer.bytes.begin(), buffer.bytes.end(), stale.begin(), stale.end()) != buffer.bytes.end();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input{data, std::min<std::size_t>(size, 300)};
    const StreamConfig config = choose_stream(input);
    // Only copies by the kernel open streaks, and with a crew all copies are.
    Rig alone{config}, twin{config, {.copy_with_kernel = true}, input.ConsumeBool() ? std::optional{0U} : std::nullopt};
    Source source{config};
    while (input.remaining_bytes()) {
        Frames flight;
        for (int steps = input.ConsumeIntegralInRange(1, 12); steps > 0; --steps) make_traffic(input, source, flight);
        const int action = input.ConsumeIntegralInRange(0, 12);
        const auto burst = input.PickValueInArray<std::size_t>({64, 7, 30});
        for (Rig* rig : {&alone, &twin}) rig->feed(flight, burst), intervene(*rig, action);
    }
    for (Rig* rig : {&alone, &twin}) check_recovery(*rig), rig->finish();
    require(alone.agrees_with(twin));
    require(std::ranges::none_of(alone.buffers, shows_stale_bytes));
    return 0;
}
