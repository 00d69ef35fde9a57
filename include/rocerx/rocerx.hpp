// The whole public API.
#pragma once

#include <rocerx/address.hpp>
#include <rocerx/buffer.hpp>
#include <rocerx/config.hpp>
#include <rocerx/counters.hpp>
#include <rocerx/eal.hpp>
#include <rocerx/error.hpp>
#include <rocerx/log.hpp>
#include <rocerx/receiver.hpp>
