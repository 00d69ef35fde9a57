// Takes every buffer of a pipeline through the public API for some time, and prints the counters as JSON.
//   drain EAL-OPTIONS -- PIPELINE.yaml SECONDS
#include <iostream>
#include <rocerx/rocerx.hpp>
#include <thread>

int main(int argc, char** argv) try {
    if (argc < 4) throw rocerx::ConfigError{"usage: drain EAL-OPTIONS -- PIPELINE.yaml SECONDS"};
    const auto config = rocerx::load_config(argv[argc - 2]);
    const std::chrono::duration<double> duration{std::stod(argv[argc - 1])};
    const rocerx::Eal eal{config, argc, argv};
    rocerx::Receiver receiver{config};
    receiver.start();
    const std::jthread timer{[&] {
        std::this_thread::sleep_for(duration);
        receiver.stop();
    }};
    std::size_t holes = 0;
    for (const auto& buffer : receiver.streams().front()) holes += buffer.missing().size();
    const auto ledger = receiver.statistics().ledger;
    std::cout << R"({"frames": )" << ledger.frames << R"(, "accepted": )" << ledger.accepted << R"(, "holes": )"
              << holes << "}\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
