#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "graft/base_library.h"

namespace jaxstack {

// Ranges of addresses that do not overlap: the end of each, by its start.
using AddressRanges = std::map<std::uint64_t, std::uint64_t>;

// The start of the range that holds an address, if any does.
std::optional<std::uint64_t> range_of(const AddressRanges& ranges, std::uint64_t address);

// Gets the place of a reference, and where it leads.
using ReferenceVisitor = std::function<void(std::uint64_t from, std::uint64_t to)>;

// Visits all that looks like a branch or a relative operand in this code, which is at `address`.
// Nothing is decoded, so it misses none and may find some that are none.
void scan_code(std::string_view code, std::uint64_t address, const ReferenceVisitor& visit);

// Visits the references into these ranges, from the library's code and from its pointers.
void scan_references(const BaseLibrary& library, const AddressRanges& targets,
                     const ReferenceVisitor& visit);

}  // namespace jaxstack
