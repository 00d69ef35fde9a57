// A JSON library would take longer over a line than all the checks. Only the streams' names can need escaping.
#include "inspect/json_lines.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "diagnose/hardware_notes.hpp"

namespace rocerx::app {

JsonLines::JsonLines(const Config& config) {
    for (const StreamConfig& stream : config.streams)
        names_[&stream] = nlohmann::json(stream.name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void JsonLines::put(const FrameFacts& facts, const diagnose::Fault* fault) {
    const auto raw = [&](std::string_view key, std::string_view value) {
        line_.append(line_.empty() ? "{\"" : ",\"").append(key).append("\":").append(value);
    };
    const auto number = [&](std::string_view key, std::uint64_t value) { raw(key, fmt::format_int{value}.c_str()); };
    const auto text = [&](std::string_view key, std::string_view value) {
        if (!value.empty()) raw(key, "\""), line_.append(value).append("\"");
    };
    line_.clear();
    number("frame", facts.number);
    text("verdict", fault ? info(fault->reason).name : "ok");
    if (facts.control) raw("control", "true");
    if (facts.stream) raw("stream", names_.at(facts.stream));
    if (const auto& packet = facts.packet) {
        number("opcode", packet->opcode), number("qpn", packet->qpn), number("psn", packet->psn);
        number("length", packet->length);
        if (packet->notes) raw("notes", "[");
        for (unsigned i = 0, left = packet->notes; left; ++i, left >>= 1)
            if (left & 1) line_.append("\"").append(diagnose::hardware_notes[i].id).append(left > 1 ? "\"," : "\"]");
    }
    if (fault) {
        text("field", fault->field), text("seen", fault->seen), text("expected", fault->expected);
        text("diagnosis", fault->diagnosis), text("advice", fault->advice);
    }
    lines_.put(facts.number, line_.append("}\n"));
}

}  // namespace rocerx::app
