// Any text as a pipeline: it is refused with a ConfigError, or survives being written out and read again.
#include <rocerx/error.hpp>

#include "config/emit.hpp"
#include "fuzz/inspector.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace rocerx;
    std::string written;
    try {
        written = to_yaml(parse_config({reinterpret_cast<const char*>(data), size}));
    } catch (const ConfigError&) {
        return 0;
    }
    fuzz::require(to_yaml(parse_config(written)) == written);
    return 0;
}
