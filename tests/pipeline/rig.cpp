#include "pipeline/rig.hpp"

#include <algorithm>
#include <stdexcept>

namespace rocerx::test {
namespace {

constexpr std::size_t guard = 67;  // odd, so that buffers are not aligned
constexpr std::byte stale{0xee};

StreamConfig base(Transport transport) {
    return {
        .name = "test", .transport = transport, .qpn = 7, .qkey = 0x11, .first_psn = 0, .peer_qpn = 9, .path_mtu = 256};
}

Bytes with_slack(const Bytes& frame) {
    Bytes padded(frame.size() + 2 * kernels::slack, 0xaa);
    std::copy(frame.begin(), frame.end(), padded.begin() + kernels::slack);
    return padded;
}

}  // namespace

StreamConfig slots(std::uint64_t per_buffer, Transport transport) {
    StreamConfig config = base(transport);
    config.message_size = 32;
    config.messages_per_buffer = per_buffer;
    return config;
}

StreamConfig packed(std::uint64_t size, Transport transport) {
    StreamConfig config = base(transport);
    config.buffer_size = size;
    return config;
}

StreamConfig region(std::uint64_t size, Transport transport) {
    StreamConfig config = packed(size, transport);
    config.rkey = 0x1234;
    config.address = 0xffff'f000;
    return config;
}

Bytes payload(std::int64_t id, std::size_t size) {
    Bytes bytes(size);
    for (std::size_t i = 0; i < size; ++i) bytes[i] = i < 8 ? (id + 1) >> 8 * i : (id * 7919 + i * 31) % 251 + 1;
    return bytes;
}

std::int64_t identify(std::span<const std::uint8_t> bytes) {
    if (std::ranges::count(bytes, 0) == std::ssize(bytes)) return hole;
    const std::int64_t id = bytes.size() < 8 ? -1 : wire::load_le<std::uint32_t>(bytes.data()) - 1L;
    return std::ranges::equal(bytes, payload(id, bytes.size())) ? id : garbage;
}

Ids sequence(std::int64_t begin, std::int64_t end) {
    Ids ids;
    while (begin < end) ids.push_back(begin++);
    return ids;
}

Bytes corrupted(Bytes frame) {
    frame[frame.size() - 5] ^= 0x10;
    return frame;
}

Source::Source(const StreamConfig& stream) : config{stream}, immediate{stream.placement == Placement::immediate} {
    route.source_ip = IpAddress::parse("192.0.2.1").value();
    route.destination_ip = IpAddress::parse("192.0.2.2").value();
    headers = {.qpn = config.qpn,
               .psn = wire::Psn{config.first_psn.value_or(0)},
               .qkey = config.qkey,
               .source_qpn = 9,
               .address = config.address,
               .rkey = config.rkey.value_or(0)};
}

Bytes Source::frame(const wire::Headers& fields, std::span<const std::uint8_t> data) const {
    Bytes room(data.size() + 128 + 2 * kernels::slack);
    std::uint8_t* out = room.data() + kernels::slack;
    return {out, out + wire::build(out, route, fields, data, kernels::choose())};
}

Frames Source::message(std::int64_t id, std::size_t size) {
    Bytes bytes = payload(id, size);
    bytes.insert(bytes.begin(), config.counter.strip, 0x5a);
    if (config.placement == Placement::counter)
        for (unsigned i = 0, width = config.counter.width; i < width; ++i)
            bytes[config.counter.offset + (config.counter.big_endian ? width - 1 - i : i)] =
                count << config.counter.shift >> 8 * i;
    headers.immediate = count++ << config.counter.shift;
    headers.write_length = size;

    const auto operation = config.rkey ? wire::Operation::write : wire::Operation::send;
    const std::size_t mtu = config.transport == Transport::ud ? bytes.size() : config.path_mtu;
    Frames frames;
    for (std::size_t at = 0; at < bytes.size() || frames.empty(); at += mtu) {
        const bool last = at + mtu >= bytes.size();
        headers.opcode = wire::data_opcode(config.transport, operation, at == 0, last, last && immediate);
        headers.ack_requested = last && config.transport == Transport::rc;
        frames.push_back(frame(headers, std::span{bytes}.subspan(at, std::min(mtu, bytes.size() - at))));
        headers.psn = headers.psn + 1;
    }
    if (config.rkey)
        headers.address =
            config.address + (headers.address - config.address + size) % (config.buffers * config.buffer_size);
    return frames;
}

Frames Source::messages(std::int64_t begin, std::int64_t end) {
    Frames frames;
    for (std::int64_t id = begin; id < end; ++id)
        for (Bytes& packet : message(id, config.message_size ? config.message_size : 32))
            frames.push_back(std::move(packet));
    return frames;
}

Ids Delivered::ids() const {
    Ids found;
    const std::span<const std::uint8_t> all{bytes};
    if (info.layout == Layout::packed) {
        for (const Message& message : messages) found.push_back(identify(all.subspan(message.offset, message.length)));
        return found;
    }
    const std::size_t size = info.message_size ? info.message_size : 32;
    for (std::size_t at = 0; at < bytes.size(); at += size) found.push_back(identify(all.subspan(at, size)));
    return found;
}

bool Delivered::operator==(const Delivered& other) const {
    const auto facts = [](const BufferInfo& of) {
        return std::tie(of.sequence, of.aligned, of.closed, of.first_time, of.last_time, of.first_psn, of.address,
                        of.messages, of.unplaced_loss);
    };
    const auto entry = [](const Message& of) { return std::tie(of.offset, of.length, of.immediate, of.sender); };
    return bytes == other.bytes && missing == other.missing && facts(info) == facts(other.info) &&
           std::ranges::equal(messages, other.messages, {}, entry, entry);
}

bool Rig::agrees_with(const Rig& other) const {
    const StreamCounters ours = counters(), theirs = other.counters();
    return buffers == other.buffers && replies == other.replies && ledger() == other.ledger() &&
           std::ranges::all_of(stream_counter_info,
                               [&](const auto& each) { return ours.*each.member == theirs.*each.member; });
}

Rig::Rig(StreamConfig stream, pipeline::Setup setup, std::optional<unsigned> helpers)
    : config{std::move(stream)}, source{config} {
    for (unsigned i = 0; i < config.buffers; ++i) {
        auto& memory = memory_.emplace_back(config.buffer_bytes() + 2 * guard, stale);
        free_.push_back(&states_.emplace_back(config, std::span{memory}.subspan(guard, config.buffer_bytes())));
    }
    if (helpers) crew_ = std::make_unique<pipeline::Crew>(*helpers);
    setup.streams.insert(setup.streams.begin(), {&config, this, crew_.get()});
    pipeline_ = std::make_unique<pipeline::Pipeline>(std::move(setup));
    for (unsigned i = 0; i < helpers.value_or(0); ++i)
        helpers_.emplace_back([this](const std::stop_token& stop) {
            while (!stop.stop_requested())
                if (!crew_->help()) std::this_thread::yield();
        });
}

Rig::~Rig() = default;

placement::BufferState* Rig::acquire() noexcept {
    if (free_.empty()) return nullptr;
    placement::BufferState* buffer = free_.front();
    free_.pop_front();
    return buffer;
}

void Rig::deliver(placement::BufferState& buffer) noexcept {
    buffer.seal();
    const BufferContents& contents = buffer.contents;
    buffers.push_back(
        {{buffer.data(), buffer.data() + contents.bytes.size()}, contents.info, contents.missing, contents.messages});
    std::ranges::fill(contents.bytes, stale);
    held_.push_back(&buffer);
    hold(holding_);
}

void Rig::hold(bool holding) {
    holding_ = holding;
    for (; !holding && !held_.empty(); held_.pop_front()) {
        const auto bytes = held_.front()->contents.bytes;
        if (std::ranges::count(bytes, stale) != std::ssize(bytes)) std::terminate();  // written to after delivery
        held_.front()->recycle();
        free_.push_back(held_.front());
    }
}

void Rig::feed(const Frames& frames, std::size_t burst) {
    for (std::size_t at = 0; at < frames.size(); at += burst) {
        Frames padded;
        std::vector<wire::Frame> views;
        for (std::size_t i = at; i < std::min(at + burst, frames.size()); ++i) {
            padded.push_back(with_slack(frames[i]));
            views.push_back({padded.back().data() + kernels::slack, std::uint32_t(frames[i].size())});
        }
        pipeline_->process(views, now_ += 1us);
        collect_replies();
    }
    fed_ += frames.size();
}

void Rig::collect_replies() {
    for (const auto reply : pipeline_->replies()) replies.emplace_back(reply.begin(), reply.end());
}

void Rig::wait(Time silence) {
    now_ += silence;
    while (pipeline_->advance(now_)) collect_replies();
    collect_replies();
}

void Rig::request(pipeline::Request request) {
    pipeline_->request(0, request);
    wait(0s);
}

void Rig::finish() {
    pipeline_->finish(now_);
    hold(false);
    const Ledger books = ledger();
    if (books.frames != fed_ || books.frames != books.accepted + books.control + books.total_dropped())
        throw std::logic_error{"the ledger does not balance"};
    if (free_.size() != config.buffers) throw std::logic_error{"a buffer was not delivered"};
    for (const auto& memory : memory_)
        if (std::count(memory.begin(), memory.begin() + guard, stale) +
                std::count(memory.end() - guard, memory.end(), stale) !=
            2 * guard)
            throw std::logic_error{"a write went beyond a buffer"};
}

std::vector<Answer> Rig::take_answers() {
    std::vector<Answer> answers;
    for (const Bytes& reply : std::exchange(replies, {})) {
        wire::Packet packet{};
        const wire::Frame frame{reply.data(), std::uint32_t(reply.size())};
        if (wire::parse(frame, roce_udp_port, packet) || packet.opcode() != wire::ack_opcode ||
            packet.qpn() != config.peer_qpn)
            throw std::logic_error{"not an acknowledgement to the peer"};
        answers.push_back({packet.syndrome(), packet.psn().value(), packet.msn()});
    }
    return answers;
}

}  // namespace rocerx::test
