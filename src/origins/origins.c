#include "origins/origins.h"

#include "arch/last_insn.h"
#include "base/sort.h"

enum { LONGEST_CALL = 7 };

bool origins_read(struct origins *origins, const struct image *image, struct error *err)
{
    *origins = (struct origins){image, .arch = arch_for(image, err)};
    if (!origins->arch || !address_map_read(image, &origins->ranges, err))
        return false;
    for (uint32_t i = 0; i < origins->ranges.count; i++) {
        const struct map_range *range = &origins->ranges.items[i];
        if (range->kind == RANGE_GUARD)
            table_intern(&origins->guards, range->origin + range->original_size, i);
    }
    return true;
}

void origins_free(struct origins *origins)
{
    VECTOR_FREE(&origins->ranges);
    table_free(&origins->guards);
}

static const struct map_range *range_at(const struct origins *origins, uint64_t address)
{
    size_t count = COUNT_BELOW(origins->ranges.items, origins->ranges.count, address + 1);
    const struct map_range *range = count ? &origins->ranges.items[count - 1] : NULL;
    return range && address - range->address < range->size ? range : NULL;
}

/* Empty if the file lacks some of it. */
static struct code code_of(const struct origins *origins, uint64_t address, uint64_t size)
{
    struct cursor bytes = image_bytes_at(origins->image, address);
    return (struct code){bytes.data, address, cursor_left(&bytes) >= size ? size : 0};
}

/* The size of a call that ends at the address, or 0. A direct call is the likelier reading.
 * The byte before it may look like a prefix, so the shortest reading counts. */
static unsigned size_of_call_before(const struct origins *origins, uint64_t address)
{
    unsigned found = 0, step = origins->arch->insn_alignment;
    for (unsigned size = step; size <= LONGEST_CALL; size += step) {
        struct code code = code_of(origins, address - size, size);
        struct insn insn = {.kind = INSN_INVALID};
        if (code.size)
            origins->arch->decode(code, &insn);
        if (insn.size == size && insn.kind == INSN_CALL)
            return size;
        if (insn.size == size && insn.kind == INSN_INDIRECT_CALL && !found)
            found = size;
    }
    return found;
}

/* Under a patch the call is gone, and its last byte has to do. */
static uint64_t call_before(const struct origins *origins, uint64_t return_address)
{
    uint32_t guard = table_find(&origins->guards, return_address);
    return guard != NO_INDEX
               ? origins->ranges.items[guard].origin
               : return_address - MAXIMUM(size_of_call_before(origins, return_address), 1);
}

/* Such a call stands for the original call, wherever in the callee it leads. */
static bool is_added_call(const struct origins *origins, const struct map_range *range)
{
    struct code code = code_of(origins, range->address, range->size);
    return range->kind == RANGE_ADDED && range->return_to && code.size &&
           last_insn_kind(origins->arch, code) == INSN_CALL;
}

struct origin origin_of_address(const struct origins *origins, uint64_t address)
{
    const struct map_range *range = range_at(origins, address);
    if (!range) {
        const Elf64_Shdr *section = image_section_at(origins->image, address);
        bool is_old =
            section && strncmp(image_section_name(origins->image, section), ".hone.", 6) != 0;
        return (struct origin){is_old, address, 0};
    }
    uint64_t call = range->return_to ? call_before(origins, range->return_to) : 0;
    if (is_added_call(origins, range))
        return (struct origin){true, call, 0};
    return (struct origin){true, range_origin_of(range, address), call};
}

struct origin origin_of_return_address(const struct origins *origins, uint64_t address)
{
    const struct map_range *range = range_at(origins, address - 1);
    struct origin origin = origin_of_address(origins, address - 1);
    origin.address++;
    if (range && address == range->address + range->size && range->kind == RANGE_COPIED)
        origin.address = range->origin + range->original_size;
    else if (range && is_added_call(origins, range))
        origin.address = range->return_to;
    return origin;
}

bool is_code_address(const struct origins *origins, uint64_t address)
{
    const Elf64_Shdr *section = image_section_at(origins->image, address);
    return section && section_is_code(section);
}

bool may_start_instruction(const struct origins *origins, uint64_t address)
{
    const struct map_range *range = range_at(origins, address);
    if (!range)
        return origin_of_address(origins, address).is_known;
    struct code code = code_of(origins, range->address, range->size);
    for (struct insn insn; code.size > 0 && code.address < address;
         code = code_from(code, MINIMUM(MAXIMUM(insn.size, 1U), code.size)))
        origins->arch->decode(code, &insn);
    return code.address == address;
}

bool follows_call(const struct origins *origins, uint64_t address)
{
    return address % origins->arch->insn_alignment == 0 &&
           size_of_call_before(origins, address) > 0;
}
