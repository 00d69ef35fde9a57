// Any bytes as a capture file or a hex dump; the seeds decide which reader gets the most of it.
#include <sys/mman.h>
#include <unistd.h>

#include <rocerx/error.hpp>

#include "capture/reader.hpp"
#include "fuzz/inspector.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace rocerx;
    static const int file = memfd_create("capture", 0);
    fuzz::require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == static_cast<ssize_t>(size));
    try {
        capture::Reader reader{"/proc/self/fd/" + std::to_string(file)};
        fuzz::Inspector inspector;
        for (auto frames = reader.next(); !frames.empty(); frames = reader.next()) inspector.take(frames);
        fuzz::require(!inspector.summary().empty());
    } catch (const Error& refusal) {
        fuzz::require(*refusal.what());
    }
    return 0;
}
