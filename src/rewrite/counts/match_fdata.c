#include "rewrite/counts/match_fdata.h"

#include "elf/bolt_names.h"

/* For an address: the binary has no such symbol, or the offset leads out of its function. */
#define NO_SYMBOL UINT64_MAX
#define NO_CODE (UINT64_MAX - 1)

enum verdict { MATCHED, NOT_IN_A_FUNCTION, WITHOUT_FUNCTION, WITHOUT_INSTRUCTION };

struct matcher {
    const struct binary *binary;
    const struct fdata *fdata;
    struct edge_profile *profile;
    uint64_t *addresses; /* for each symbol; ELSEWHERE for what is outside */
    uint32_t *namesakes; /* for each symbol, the first with its name */
    struct table by_name;
    struct bitmap starts; /* of instructions, in the fragments whose first bit is set */
};

static void note_address(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct matcher *m = context;
    uint32_t index = table_find(&m->by_name, hash_bytes(name, strlen(name)));
    if (index != NO_INDEX && m->addresses[index] == NO_SYMBOL)
        m->addresses[index] = symbol->st_value;
}

static uint64_t address_in_name(const struct binary *binary, const char *name)
{
    static const char PLT_SUFFIX[] = "@PLT";
    size_t length = strlen(name);
    if (length >= strlen(PLT_SUFFIX) && strcmp(name + length - strlen(PLT_SUFFIX), PLT_SUFFIX) == 0)
        return ELSEWHERE;
    if (strncmp(name, FDATA_UNNAMED_PREFIX, strlen(FDATA_UNNAMED_PREFIX)) != 0)
        return NO_SYMBOL;
    uint64_t address = strtoull(name + strlen(FDATA_UNNAMED_PREFIX), NULL, 16);
    uint32_t index = fragment_at(binary, address);
    return index != NO_INDEX && binary->fragments.items[index].address == address ? address
                                                                                  : NO_SYMBOL;
}

static void find_symbols(struct matcher *m)
{
    struct buffer text = {0};
    for (uint32_t i = 0; i < m->fdata->symbols.count; i++) {
        const struct fdata_symbol *symbol = &m->fdata->symbols.items[i];
        const char *name = fdata_symbol_name(symbol, &text);
        bool is_outside = symbol->kind == FDATA_OUTSIDE;
        m->addresses[i] = is_outside ? ELSEWHERE : address_in_name(m->binary, name);
        m->namesakes[i] =
            is_outside ? i : table_intern(&m->by_name, hash_bytes(name, strlen(name)), i);
    }
    buffer_free(&text);
    visit_bolt_names(&m->binary->image, note_address, m);
}

/* ELSEWHERE also for code that hone knows no bounds of. */
static uint64_t locate(const struct matcher *m, uint32_t symbol, uint64_t offset)
{
    uint64_t start = m->addresses[m->namesakes[symbol]];
    if (start == NO_SYMBOL)
        return NO_SYMBOL;
    uint32_t index = fragment_at(m->binary, start);
    if (index == NO_INDEX)
        return ELSEWHERE;
    const struct fragment *fragment = &m->binary->fragments.items[index];
    return offset < fragment->address + fragment->size - start ? start + offset : NO_CODE;
}

/* `address` is in a fragment. */
static struct insn decode_at(const struct binary *binary, uint64_t address)
{
    const struct fragment *fragment = &binary->fragments.items[fragment_at(binary, address)];
    struct code code = {fragment->bytes, fragment->address, fragment->size};
    struct insn insn;
    binary->arch->decode(code_from(code, address - fragment->address), &insn);
    return insn;
}

static bool starts_instruction(struct matcher *m, uint64_t address)
{
    const struct fragment *fragment = &m->binary->fragments.items[fragment_at(m->binary, address)];
    if (!bitmap_test(&m->starts, fragment->address))
        for (uint64_t at = fragment->address; at < fragment->address + fragment->size;
             at += decode_at(m->binary, at).size)
            bitmap_set(&m->starts, at);
    return bitmap_test(&m->starts, address);
}

/* BOLT passes over the padding between two blocks. */
static bool falls_to(const struct binary *binary, uint64_t from, uint64_t next, uint64_t to)
{
    enum { PADDING_LIMIT = 256 };
    if (to - next > PADDING_LIMIT || fragment_at(binary, to) != fragment_at(binary, from))
        return false;
    for (struct insn insn; next < to && (insn = decode_at(binary, next)).kind == INSN_NOP;)
        next += insn.size;
    return next == to;
}

/* BOLT's instrumentation says only which function a call or a jump out of a function goes to. */
static bool leads_to(const struct binary *binary, uint64_t from, uint64_t target, uint64_t to)
{
    uint32_t reached = fragment_at(binary, target);
    if (to == target)
        return true;
    return reached != fragment_at(binary, from) &&
           (to == ELSEWHERE || fragment_at(binary, to) == reached);
}

/* Sets the kind and the exact target of the edge, or its count to 0 if it is of no use. */
static bool explain_edge(const struct binary *binary, struct edge *edge)
{
    struct insn insn = decode_at(binary, edge->from);
    bool is_call = insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL;
    bool can_fall = insn.kind != INSN_JUMP && insn.kind != INSN_INDIRECT_JUMP &&
                    insn.kind != INSN_RETURN && insn.kind != INSN_INVALID;
    uint64_t next = edge->from + insn.size;
    edge->kind = is_call ? EDGE_CALL : EDGE_BRANCH;
    if (insn_is_direct(&insn) && leads_to(binary, edge->from, insn.target, edge->to)) {
        edge->to = insn.target;
        return true;
    }
    if (can_fall && falls_to(binary, edge->from, next, edge->to)) {
        edge->to = next;
        edge->kind = is_call || insn.kind == INSN_SYSTEM_CALL ? EDGE_RETURN : EDGE_BRANCH;
        return true;
    }
    if (insn.kind == INSN_RETURN || (insn.kind == INSN_SYSTEM_CALL && edge->to == ELSEWHERE)) {
        edge->count = 0;
        return true;
    }
    return insn.kind == INSN_INDIRECT_CALL || insn.kind == INSN_INDIRECT_JUMP;
}

static enum verdict match_entry(struct matcher *m, const struct fdata_entry *entry)
{
    const struct fdata_key *key = &entry->key;
    struct edge edge = {locate(m, key->from, key->from_offset), locate(m, key->to, key->to_offset),
                        (int64_t)MINIMUM(entry->total.count, INT64_MAX), EDGE_ENTRY};
    if (edge.from == NO_SYMBOL || edge.to == NO_SYMBOL)
        return WITHOUT_FUNCTION;
    if (edge.from == NO_CODE || edge.to == NO_CODE)
        return WITHOUT_INSTRUCTION;
    /* From outside, control comes to a function's start by a call, and elsewhere by a return. */
    if (edge.from == ELSEWHERE && (edge.to == ELSEWHERE || key->to_offset != 0))
        return NOT_IN_A_FUNCTION;
    if (m->fdata->heading.has_samples) {
        if (!starts_instruction(m, edge.to))
            return WITHOUT_INSTRUCTION;
        edge = (struct edge){0, edge.to, edge.count, EDGE_SAMPLE};
    } else if (edge.from != ELSEWHERE && !explain_edge(m->binary, &edge)) {
        return WITHOUT_INSTRUCTION;
    }
    edge_profile_add(m->profile, edge);
    return MATCHED;
}

struct fdata_match match_fdata(const struct binary *binary, const struct fdata *fdata,
                               struct edge_profile *profile)
{
    struct matcher m = {
        .binary = binary,
        .fdata = fdata,
        .profile = profile,
        .addresses = ALLOCATE(uint64_t, fdata->symbols.count),
        .namesakes = ALLOCATE(uint32_t, fdata->symbols.count),
        .starts = bitmap_make(binary->image.code_start, binary->image.code_end),
    };
    struct fdata_match match = {0};
    uint64_t hottest_count = 0;
    find_symbols(&m);
    profile->is_complete = false;
    for (size_t i = 0; i < fdata->entries.count; i++) {
        const struct fdata_entry *entry = &fdata->entries.items[i];
        if (!entry->is_listed || fdata_is_memory(fdata, &entry->key))
            continue;
        enum verdict verdict = match_entry(&m, entry);
        match.matched += verdict == MATCHED;
        match.without_function += verdict == WITHOUT_FUNCTION;
        match.without_instruction += verdict == WITHOUT_INSTRUCTION;
        if (verdict < WITHOUT_FUNCTION || entry->total.count < hottest_count)
            continue;
        bool lacks_target = locate(&m, entry->key.to, 0) == NO_SYMBOL;
        hottest_count = entry->total.count;
        match.hottest_unmatched =
            &fdata->symbols.items[lacks_target ? entry->key.to : entry->key.from];
    }
    bitmap_free(&m.starts);
    table_free(&m.by_name);
    free(m.namesakes);
    free(m.addresses);
    return match;
}
