#include "profile/perf/tuned_code.h"

#include "base/sort.h"

static struct insn instruction_at(const struct arch *arch, const struct image *image,
                                  uint64_t address)
{
    struct cursor bytes = image_bytes_at(image, address);
    struct insn insn = {.size = 1, .kind = INSN_INVALID};
    if (bytes.size > 0)
        arch->decode((struct code){bytes.data, address, bytes.size}, &insn);
    return insn;
}

static bool is_in_code(const struct image *image, uint64_t address)
{
    return address - image->code_start < image->code_end - image->code_start;
}

/* A short patch leads to a longer jump in the padding nearby. */
static bool leaves_original(const struct arch *arch, const struct image *output,
                            const struct image *original, uint64_t target)
{
    if (!is_in_code(original, target))
        return true;
    struct insn next = instruction_at(arch, output, target);
    return next.kind == INSN_JUMP && !is_in_code(original, next.target);
}

/* The end of the patch that changed the byte at `address`, or 0 if no patch explains it. A patch
 * may keep the first bytes of the jump that it replaces. */
static uint64_t end_of_patch(const struct arch *arch, const struct image *output,
                             const struct image *original, uint64_t address)
{
    enum { LONGEST_JUMP = 5, DISTANT_JUMP_INSNS = 3 };
    for (uint64_t at = address; at + LONGEST_JUMP > address && at > 0; at--) {
        struct insn insn = instruction_at(arch, output, at);
        bool leaves =
            insn.kind == INSN_JUMP && leaves_original(arch, output, original, insn.target);
        if (leaves && at + insn.size > address)
            return at + insn.size;
        if (arch->short_reach && insn.reference == REFERENCE_ADDRESS &&
            insn.target >= original->end)
            return at + (uint64_t)DISTANT_JUMP_INSNS * insn.size;
    }
    return 0;
}

bool is_rewrite_of(const struct image *output, const struct image *original)
{
    const struct arch *arch = arch_for(output, &(struct error){0});
    if (!arch || output->header->e_machine != original->header->e_machine ||
        output->code_start != original->code_start || output->code_end <= original->code_end)
        return false;
    for (const Elf64_Shdr *section = original->sections;
         section < original->sections + original->section_count; section++) {
        if (!section_is_code(section))
            continue;
        struct cursor old = image_section_bytes(original, section),
                      new = image_bytes_at(output, section->sh_addr);
        if (new.size < old.size)
            return false;
        for (uint64_t i = 0; i < old.size; i++) {
            if (old.data[i] == new.data[i])
                continue;
            uint64_t end = end_of_patch(arch, output, original, section->sh_addr + i);
            if (end <= section->sh_addr + i)
                return false;
            i = end - section->sh_addr - 1;
        }
    }
    return true;
}

static const struct map_range *range_at(const struct tuned_code *code, uint64_t address)
{
    size_t count = COUNT_BELOW(code->ranges.items, code->ranges.count, address + 1);
    const struct map_range *range = count ? &code->ranges.items[count - 1] : NULL;
    return range && address - range->address < range->size ? range : NULL;
}

uint64_t original_address(const struct tuned_code *code, uint64_t address)
{
    if (address < code->original->code_end)
        return address;
    const struct map_range *range = range_at(code, address);
    return range ? range_origin_of(range, address) : ELSEWHERE;
}

/* Whether only padding and jumps lie between two addresses of the original, as a copy drops those.
 * With a profile, it adds the jumps. */
static bool leads_to(const struct tuned_code *code, uint64_t at, uint64_t goal, int64_t count,
                     struct edge_profile *profile)
{
    enum { LONGEST_WAY = 32 };
    for (unsigned i = 0; i < LONGEST_WAY && at != goal; i++) {
        struct insn insn = instruction_at(code->arch, code->original, at);
        if (insn.kind != INSN_JUMP && insn.kind != INSN_NOP && insn.kind != INSN_MARKER)
            break;
        if (insn.kind == INSN_JUMP && profile)
            edge_profile_add(profile, (struct edge){at, insn.target, count, EDGE_BRANCH});
        at = insn.kind == INSN_JUMP ? insn.target : at + insn.size;
    }
    return at == goal;
}

void add_original_edges(const struct tuned_code *code, uint64_t from, uint64_t to, uint64_t count,
                        struct edge_profile *profile)
{
    const struct map_range *range = range_at(code, from);
    uint64_t source = original_address(code, from), goal = original_address(code, to);
    bool is_patch = !range && to >= code->original->code_end;
    if (source == ELSEWHERE || (range && range->kind == RANGE_ADDED) ||
        (source == goal && (to > from || !range)))
        return;
    struct insn insn = instruction_at(code->arch, code->original, source);
    struct edge edge = {source, goal, (int64_t)count,
                        insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL ? EDGE_CALL
                                                                                  : EDGE_BRANCH};
    if (insn.kind == INSN_INDIRECT_CALL || insn.kind == INSN_INDIRECT_JUMP) {
        edge_profile_add(profile, edge);
        return;
    }
    bool is_taken = insn_is_direct(&insn) &&
                    (insn.kind != INSN_BRANCH || leads_to(code, insn.target, goal, 0, NULL));
    edge.to = is_taken ? insn.target : source + insn.size;
    bool arrives = leads_to(code, edge.to, goal, 0, NULL);
    if (is_taken || (insn.kind == INSN_BRANCH && arrives))
        edge_profile_add(profile, edge);
    if (arrives && !is_patch && insn.kind != INSN_RETURN)
        leads_to(code, edge.to, goal, edge.count, profile);
}
