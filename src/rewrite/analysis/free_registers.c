/* Register liveness at one address, on demand. It follows the original code, into callees too,
 * until every path has overwritten or read each register, or cannot be followed. The ABI frees the
 * linker's registers at calls and returns, but hand-written code passes values in them, so they
 * count as free only if no reader is seen. */
#include "rewrite/analysis/free_registers.h"

enum { PATH_LIMIT = 32, INSN_LIMIT = 400 };

enum stage {
    STAGE_CALLER,
    STAGE_CALLEE,
    STAGE_AFTER_CALL, /* the callee may have overwritten anything, so only readers count */
};

struct path {
    uint64_t address;
    uint32_t pending; /* the registers that still hold their values */
    enum stage stage;
};

struct search {
    const struct binary *binary;
    uint32_t linker_registers;
    struct path paths[PATH_LIMIT];
    unsigned count, insns;
    uint32_t unproven, needed; /* not free by proof, and not free by convention */
};

static void give_up(struct search *s, struct path path)
{
    if (path.stage != STAGE_AFTER_CALL)
        s->unproven |= path.pending;
    if (path.stage == STAGE_CALLER)
        s->needed |= path.pending;
}

static void add_path(struct search *s, struct path path)
{
    for (const struct path *seen = s->paths; seen < s->paths + s->count; seen++)
        if (seen->address == path.address && seen->stage <= path.stage &&
            !(path.pending & ~seen->pending))
            return;
    if (s->count == PATH_LIMIT)
        give_up(s, path);
    else
        s->paths[s->count++] = path;
}

/* Returns whether the path goes on with the next instruction. */
static bool follow_transfer(struct search *s, struct path path, const struct insn *insn)
{
    struct path onward = {insn->target, path.pending, path.stage};
    struct path across = {insn->target, path.pending, MAXIMUM(path.stage, STAGE_CALLEE)};
    switch (insn->kind) {
    case INSN_JUMP:
    case INSN_BRANCH:
        add_path(s, onward);
        return insn->kind == INSN_BRANCH;
    case INSN_CALL:
    case INSN_INDIRECT_CALL:
        (insn->kind == INSN_CALL ? add_path : give_up)(s, across);
        add_path(s, (struct path){path.address + insn->size, path.pending & s->linker_registers,
                                  STAGE_AFTER_CALL});
        return false;
    case INSN_RETURN:
    case INSN_TRAP:
        give_up(s, across);
        return false;
    case INSN_SYSTEM_CALL:
        return true;
    default:
        give_up(s, path);
        return false;
    }
}

static void follow(struct search *s, struct path path)
{
    const struct arch *arch = s->binary->arch;
    struct code code = code_at(s->binary, path.address);
    for (struct insn insn; path.pending; code = code_from(code, insn.size)) {
        if (code.size < arch->insn_alignment || ++s->insns > INSN_LIMIT) {
            give_up(s, path);
            return;
        }
        arch->decode(code, &insn);
        struct register_access access = arch->short_reach->register_access(code);
        s->needed |= path.pending & access.read;
        if (path.stage != STAGE_AFTER_CALL)
            s->unproven |= path.pending & access.read;
        path.pending &= ~(access.read | access.overwritten);
        path.address = code.address;
        if (insn.kind >= INSN_JUMP && !follow_transfer(s, path, &insn))
            return;
    }
}

struct free_registers find_free_registers(const struct binary *binary, uint64_t address)
{
    const struct short_reach *reach = binary->arch->short_reach;
    struct search s = {.binary = binary, .linker_registers = reach->linker_registers};
    add_path(&s, (struct path){address, reach->temporary_registers, STAGE_CALLER});
    for (unsigned i = 0; i < s.count; i++)
        follow(&s, s.paths[i]);
    return (struct free_registers){reach->temporary_registers & ~s.unproven,
                                   reach->linker_registers & ~s.needed};
}
