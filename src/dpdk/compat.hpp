// Every difference between DPDK 21.11 and 25.11 that matters here. Include it ahead of any other DPDK header.
#pragma once

// Port ownership, thread registration and an lcore's CPU set were still experimental in 21.11.
#ifndef ALLOW_EXPERIMENTAL_API
#define ALLOW_EXPERIMENTAL_API
#endif

#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_version.h>

// Up to 21.11.0 this header lacks the guard.
extern "C" {
#include <rte_telemetry.h>
}

#include <cstdint>
#include <cstring>
#include <optional>
#include <rocerx/address.hpp>
#include <string>

namespace rocerx::dpdk::compat {

/// What followed the device's name in its --vdev or -a option.
inline std::string device_arguments(const rte_device* device) {
#if RTE_VERSION >= RTE_VERSION_NUM(22, 11, 0, 0)
    const rte_devargs* arguments = rte_dev_devargs(device);
#else
    const rte_devargs* arguments = device->devargs;
#endif
    return arguments && arguments->args ? arguments->args : "";
}

inline void add_counter(rte_tel_data* dictionary, const char* name, std::uint64_t value) {
#if RTE_VERSION >= RTE_VERSION_NUM(23, 3, 0, 0)
    rte_tel_data_add_dict_uint(dictionary, name, value);
#else
    rte_tel_data_add_dict_u64(dictionary, name, value);
#endif
}

/// `Field` is an array up to 24.07, and struct rte_ipv6_addr since.
template <class Field>
void set_ipv6(Field& field, const IpAddress& address) {
    static_assert(sizeof field == sizeof address.bytes);
    std::memcpy(&field, address.bytes.data(), sizeof field);
}

#if RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0)
inline constexpr std::optional<rte_flow_item_type> bth_item = RTE_FLOW_ITEM_TYPE_IB_BTH;
static_assert(sizeof(rte_flow_item_ib_bth) == 12 && offsetof(rte_flow_item_ib_bth, hdr.dst_qp) == 5,
              "the item is filled in as the header on the wire");
#else
inline constexpr std::optional<rte_flow_item_type> bth_item;
#endif

}  // namespace rocerx::dpdk::compat
