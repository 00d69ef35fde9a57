#include "config/load.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <rocerx/error.hpp>
#include <system_error>

#include "config/keys.hpp"
#include "config/rules.hpp"

namespace rocerx {
namespace {

std::string read_file(const std::filesystem::path& file) {
    // One byte past the limit shows that a file is too large, without reading an endless one.
    std::string text(config::max_file_bytes + 1, '\0');
    std::ifstream input{file, std::ios::binary};
    input.read(text.data(), static_cast<std::streamsize>(text.size()));
    if (!input && !input.eof())
        throw ConfigError{fmt::format("{}: cannot be read: {}", file.string(), std::generic_category().message(errno))};
    text.resize(input.gcount());
    return text;
}

Config parse(std::string_view yaml, std::string_view origin, const config::MemoryLimit& memory) {
    try {
        const auto root = config::parse_document(yaml);
        Config parsed = root.kind == config::Node::Kind::null ? Config{} : config::read_keys(root);
        if (parsed.streams.empty())
            throw config::Fault{root.line, "no streams; add 'streams:' and an entry for each queue pair"};
        config::check_rules(parsed, root, memory);
        return parsed;
    } catch (const config::Fault& fault) {
        throw ConfigError{fault.line > 0 ? fmt::format("{}:{}: {}", origin, fault.line, fault.message)
                                         : fmt::format("{}: {}", origin, fault.message)};
    }
}

}  // namespace

Config config::load_unsized(const std::filesystem::path& file) { return parse(read_file(file), file.string(), {}); }

Config load_config(const std::filesystem::path& file) { return parse_config(read_file(file), file.string()); }

Config parse_config(std::string_view yaml, std::string_view origin) {
    return parse(yaml, origin, config::memory_limit());
}

void validate(const Config& config) {
    try {
        // Reading it back puts a configuration made in code through the checks of each key.
        const auto root = config::show_keys(config);
        config::read_keys(root);
        config::check_rules(config, root, config::memory_limit());
    } catch (const config::Fault& fault) {
        throw ConfigError{fault.message};
    }
}

}  // namespace rocerx
