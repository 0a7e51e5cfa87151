/* The sections that hone adds. */
#pragma once

#define SECTION_CODE ".hone.text"
#define SECTION_RUNTIME ".hone.runtime"
#define SECTION_STATE ".hone.data"
#define SECTION_COUNTERS ".hone.counters"
#define SECTION_CONSTANTS ".hone.rodata"
#define SECTION_EXCEPTIONS ".hone.except_table"
#define SECTION_ADDRESS_MAP ".hone.map"
#define SECTION_SYMBOLS ".hone.dynsym"
#define SECTION_SYMBOL_VERSIONS ".hone.version"
#define SECTION_GNU_HASH ".hone.gnu_hash"
#define SECTION_HASH ".hone.hash"
#define SECTION_PADDING ".hone.padding"
#define SECTION_SPARE_HEADERS ".hone.spare_headers"
#define SECTION_HEADERS ".hone.program_headers"
#define SECTION_DEBUG_LINK ".gnu_debuglink"
