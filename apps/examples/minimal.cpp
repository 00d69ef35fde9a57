// The smallest embedding: prints a line for each buffer of a pipeline's first stream.
//   minimal PIPELINE.yaml            from the port that the pipeline's `eal` key names, until it is killed
//   minimal PIPELINE.yaml CAPTURE    from a capture
#include <iostream>
#include <rocerx/rocerx.hpp>

int main(int argc, char** argv) try {
    if (argc < 2) throw rocerx::ConfigError{"usage: minimal PIPELINE.yaml [CAPTURE]"};
    const auto config = rocerx::load_config(argv[1]);
    const std::filesystem::path capture = argc > 2 ? argv[2] : "";
    std::optional<rocerx::Eal> eal;
    if (capture.empty()) eal.emplace(config);

    const auto log = [](rocerx::Severity, std::string_view message) { std::cerr << message << '\n'; };
    rocerx::Receiver receiver{config, {.log = log, .pcap = capture}};
    receiver.start();
    for (const auto& buffer : receiver.streams().front()) {
        std::cout << "buffer " << buffer.info().sequence << ": " << buffer.bytes().size() << " bytes, "
                  << buffer.missing().size() << " holes\n"
                  << std::flush;
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
