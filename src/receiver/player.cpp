#include "receiver/player.hpp"

#include <algorithm>

#include "wire/packet.hpp"

namespace rocerx::receiver {

Player::Player(const Config& config, Queues queues, const Prepare& prepare, capture::PcapWriter* replies)
    : streams_(config.streams.size()), replies_{replies} {
    for (const auto& port : config.ports) add_port(config, port, queues, prepare);
    if (ports_.empty()) add_port(config, {}, queues, prepare);
}

void Player::add_port(const Config& config, const PortConfig& port, Queues queues, const Prepare& prepare) {
    pipeline::Setup setup{.port = port, .kernel = &kernels::choose(config.kernel), .answer_neighbours = true};
    std::unordered_set<std::uint32_t> qpns;
    std::vector<std::size_t> served;
    for (std::size_t i = 0; i < config.streams.size(); ++i) {
        const StreamConfig& stream = config.streams[i];
        if (stream.port.empty() ? !ports_.empty() : stream.port != port.name) continue;
        setup.streams.push_back({&stream, queues[i]});
        qpns.insert(stream.qpn);
        if (stream.multicast_group) qpns.insert(wire::multicast_qpn);
        served.push_back(i);
    }
    prepare(setup);
    ports_.push_back({port, std::move(qpns), std::make_unique<pipeline::Pipeline>(std::move(setup))});
    for (std::size_t i = 0; i < served.size(); ++i) streams_[served[i]] = {ports_.back().pipeline.get(), i};
}

// A capture does not say on which port a frame came in, so it goes to the first of those that it suits best.
pipeline::Pipeline& Player::route(const wire::Frame& frame) const noexcept {
    wire::Packet packet{};
    if (ports_.size() == 1 || wire::parse(frame, 0, packet)) return *ports_.front().pipeline;
    const IpAddress destination = packet.destination_ip();
    const auto fit = [&](const Port& port) {
        const auto& ip = port.config.ip;
        const bool named = std::ranges::find(ip, destination) != ip.end();
        return std::tuple{!port.config.udp_port || port.config.udp_port == packet.destination_port(),
                          named || ip.empty() || destination.is_multicast(), port.qpns.contains(packet.qpn()), named};
    };
    return *std::ranges::max_element(ports_, {}, fit)->pipeline;
}

// One frame at a time: timeouts fall between the right frames, and RC answers each frame as a NIC would.
void Player::play(const wire::Frame& frame) {
    now_ = std::max(now_, frame.time);
    for (const Port& port : ports_) {
        for (bool more = true; more;) {
            more = port.pipeline->advance(now_);
            write_replies(*port.pipeline);
        }
    }
    pipeline::Pipeline& pipeline = route(frame);
    pipeline.process({&frame, 1}, now_);
    write_replies(pipeline);
}

void Player::write_replies(const pipeline::Pipeline& pipeline) {
    if (!replies_) return;
    for (const auto reply : pipeline.replies()) replies_->write(reply, now_);
}

void Player::finish() noexcept {
    for (const Port& port : ports_) port.pipeline->finish(now_);
}

void Player::request(std::size_t stream, pipeline::Request request) noexcept {
    streams_[stream].pipeline->request(streams_[stream].index, request);
}

void Player::count(Statistics& statistics) const {
    for (const Port& port : ports_) statistics.ledger += port.pipeline->ledger();
    for (std::size_t i = 0; i < streams_.size(); ++i)
        static_cast<StreamCounters&>(statistics.streams[i]) = streams_[i].pipeline->counters(streams_[i].index);
}

}  // namespace rocerx::receiver
