#include "export/metrics.hpp"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <rocerx/error.hpp>

#include "export/report.hpp"

namespace rocerx::exports {
namespace {

Statistics sample() {
    Statistics statistics{.ledger = {.frames = 10'000'000'007, .accepted = 10'000'000'000, .control = 4}};
    statistics.ledger[Drop::bad_icrc] = 3;
    statistics.streams = {{{.messages = 5, .ecn_marked = 2}, R"(a "b" \)"}, {{.ecn_marked = 9, .cnp_sent = 1}, "c"}};
    statistics.ports = {{{.imissed = 6}, "nic"}};
    return statistics;
}

std::string port_of(const MetricsServer& server) {
    return std::to_string(std::stoi(server.url().substr(server.url().rfind(':') + 1)));
}

std::string scrape(const MetricsServer& server) {
    const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in address{AF_INET, htons(std::stoi(port_of(server))), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    dprintf(socket, "GET /metrics HTTP/1.0\r\n\r\n");
    std::string reply;
    char piece[4096];
    for (ssize_t size = 0; (size = read(socket, piece, sizeof piece)) > 0;) reply.append(piece, size);
    close(socket);
    return reply;
}

void expect_parts(const std::string& text, std::initializer_list<std::string_view> parts) {
    for (const auto part : parts) EXPECT_NE(text.find(part), text.npos) << part << " is not in " << text;
}

TEST(Metrics, ServesTheCountersOnLoopback) {
    const MetricsServer server{"0", sample};
    EXPECT_TRUE(server.url().starts_with("http://127.0.0.1:"));
    expect_parts(scrape(server),
                 {"rocerx_frames_total 10000000007\n", R"(rocerx_dropped_total{reason="bad_icrc"} 3)",
                  R"(rocerx_stream_messages_total{stream="a \"b\" \\"} 5)",
                  R"(rocerx_np_ecn_marked_roce_packets_total{stream="c"} 9)",
                  R"(rocerx_np_cnp_sent_total{stream="c"} 1)", R"(rocerx_port_imissed_total{port="nic"} 6)"});
    EXPECT_THROW(MetricsServer("localhost:" + port_of(server), sample), Error);
}

TEST(Metrics, RefusesWhatIsNotOneAddress) {
    for (const char* address : {"", "65536", "+0", "0,0", "0s", "127.0.0.1", "::1:0", "[127.0.0.1]:0"})
        EXPECT_THROW(MetricsServer(address, sample), ConfigError) << address;
}

TEST(Metrics, AreInTheReportToo) {
    auto report = report_json(sample());
    std::erase_if(report, [](char letter) { return letter == ' ' || letter == '\n'; });
    expect_parts(report, {R"({"frames":10000000007,"accepted":10000000000,"control":4,"dropped":{"not_roce":0,)",
                          R"("bad_icrc":3)", R"("congestion":{"ecn_marked":11,"cnp_sent":1,"cnp_received":0})",
                          R"("streams":{"a\"b\"\\":{"messages":5,)", R"("ports":{"nic":{"imissed":6,)"});
}

}  // namespace
}  // namespace rocerx::exports
