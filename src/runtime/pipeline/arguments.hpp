#pragma once

// The checks of a call's arrays, for every front end. They throw `usage_error`.

#include "runtime/pipeline/device_set.hpp"
#include "sluice/runtime/arguments.hpp"

namespace sluice::detail {

void require_count(std::size_t given, std::size_t wanted, const char* what);
/// An array of bytes or structs goes with any type, and so does such a port.
void require_type(element_type of_array, const port& of, const char* side);
/// The items in `bytes` of a port, which must be whole.
std::uint64_t whole_items(std::uint64_t bytes, const port& of, const char* side);
/// The common length of the inputs that know theirs. A source may have bytes to spare after its last item.
std::optional<std::uint64_t> common_items(const graph& source, std::span<const any_input> inputs);

enum class device_arrays : bool { refused, accepted };

/// The common length of the pieces of a push or a message, which must all be arrays.
std::size_t items_of_pieces(const graph& source, std::span<const any_input> pieces, device_arrays on_device);
void require_array(const port& of, bool is_endpoint, bool is_on_device, device_arrays on_device);

/// How the devices can reach an array: `pinned`, `device`, or `pageable` if only the host can.
location locate(const device_set& devices, const port& of, const void* data, std::size_t bytes,
                std::optional<device_kind> lies_on);

[[nodiscard]] bool overlaps(const any_input& input, const any_output& output);
/// The same outputs, with the present address and length of each vector.
std::vector<any_output> as_they_are_now(std::span<const any_output> outputs);

/// Arrays must have their outputs' types, and must not overlap each other.
void check_outputs(const graph& source, std::span<const any_output> outputs);

/// The message for an array that more results would not fit.
std::string array_is_full(const any_output& array);

}  // namespace sluice::detail
