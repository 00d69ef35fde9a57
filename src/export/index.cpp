// A line can list millions of messages and holds no user's text, so it is formatted piece by piece, without a tree.
#include "export/index.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

namespace rocerx::exports {
namespace {

constexpr std::size_t most_unwritten = 1 << 20;

std::string json(const Sender& sender) {
    return fmt::format(R"({{"ip":"{}","vlan":{},"qpn":{}}})", sender.ip.to_string(), sender.vlan, sender.qpn);
}

std::string json(std::optional<std::uint64_t> number) { return number ? fmt::to_string(*number) : "null"; }

class Line {
public:
    Line(const File& file, std::uint64_t at) : file_{file}, end_{at} {}

    void add(const auto& format, const auto&... values) {
        fmt::format_to(fmt::appender{text_}, format, values...);
        if (text_.size() >= most_unwritten) flush();
    }

    std::uint64_t flush() {
        file_.write_at(end_, std::as_bytes(std::span{text_.data(), text_.size()}));
        end_ += text_.size();
        text_.clear();
        return end_;
    }

private:
    const File& file_;
    std::uint64_t end_;
    fmt::memory_buffer text_;
};

void add_info(Line& line, const BufferInfo& info) {
    line.add(FMT_COMPILE(R"("sequence":{},"layout":"{}","message_size":{},"message_count":{},"address":{},)"),
             info.sequence, name(info.layout), info.message_size, info.messages, info.address);
    line.add(FMT_COMPILE(R"("first_time_ns":{},"last_time_ns":{},"first_psn":{},"sender":{},"several_senders":{},)"),
             info.first_time.count(), info.last_time.count(), info.first_psn, json(info.sender), info.several_senders);
    line.add(FMT_COMPILE(R"("closed":"{}","aligned":{},"flagged":{},"unplaced_loss":{},)"), name(info.closed),
             info.aligned, info.flagged, json(info.unplaced_loss));
}

void add_holes(Line& line, std::span<const Hole> holes) {
    std::string_view comma;
    for (const Hole& hole : holes) {
        line.add(FMT_COMPILE(R"({}{{"first":{},"count":{},"cause":"{}"}})"), comma, hole.first, hole.count,
                 name(hole.cause));
        comma = ",";
    }
}

void add_messages(Line& line, std::span<const Message> messages) {
    const Message* previous = nullptr;
    std::string sender;
    for (const Message& message : messages) {
        if (!previous || previous->sender != message.sender) sender = json(message.sender);
        line.add(FMT_COMPILE(R"({}{{"offset":{},"length":{},"immediate":{},"sender":{}}})"), previous ? "," : "",
                 message.offset, message.length, json(message.immediate), sender);
        previous = &message;
    }
}

}  // namespace

std::uint64_t write_index_line(const File& index, std::uint64_t at, const Buffer& buffer, std::uint64_t offset) {
    Line line{index, at};
    line.add(FMT_COMPILE(R"({{"version":{},"offset":{},"length":{},)"), format_version, offset, buffer.bytes().size());
    add_info(line, buffer.info());
    line.add(FMT_COMPILE(R"("missing":[)"));
    add_holes(line, buffer.missing());
    line.add(FMT_COMPILE(R"(],"messages":[)"));
    add_messages(line, buffer.messages());
    line.add(FMT_COMPILE("]}}\n"));
    return line.flush();
}

}  // namespace rocerx::exports
