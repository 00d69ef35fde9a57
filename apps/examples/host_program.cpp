// A DPDK program that keeps control: its own EAL, its own memory and its own loop, with the pipeline given in code.
// Writes the first four buffers to the standard output.
//   host-program EAL-OPTIONS > data.bin
#include <rte_eal.h>

#include <iostream>
#include <rocerx/rocerx.hpp>
#include <vector>

namespace {

constexpr unsigned buffers_wanted = 4;

void receive() {
    rocerx::StreamConfig radar{
        .name = "radar", .qpn = 0x12, .qkey = 0x11111111, .message_size = 920, .messages_per_buffer = 64, .buffers = 8};

    // This could as well be pinned for a GPU or shared with another process. It outlives the receiver and its buffers.
    std::vector<std::byte> memory(radar.buffers * radar.buffer_bytes());
    for (std::size_t i = 0; i < radar.buffers; ++i)
        radar.memory.push_back(std::span{memory}.subspan(i * radar.buffer_bytes(), radar.buffer_bytes()));

    rocerx::Receiver receiver{{.streams = {radar}}, {.polled = true}};
    const rocerx::Stream stream = receiver.stream("radar");
    receiver.start();
    std::cerr << "send to QPN " << stream.config().qpn << " with Q_Key " << stream.config().qkey << '\n';

    // Frames wait in the NIC's ring while this loop does anything else. At high rates, consume on another thread.
    for (unsigned taken = 0; taken < buffers_wanted;) {
        receiver.poll();
        const rocerx::Next next = stream.try_next();
        if (!next.buffer) continue;
        const auto bytes = next.buffer->bytes();
        std::cout.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
        ++taken;
    }
}

}  // namespace

int main(int argc, char** argv) {
    if (rte_eal_init(argc, argv) < 0) return 1;
    int status = 0;
    try {
        receive();
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        status = 1;
    }
    rte_eal_cleanup();
    return status;
}
