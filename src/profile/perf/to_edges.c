#include "profile/perf/to_edges.h"

#include "arch/arch.h"
#include "profile/perf/module_files.h"

#include <sys/stat.h>

/* A longer stretch between two taken branches means that records are missing between them. */
enum { LONGEST_RUN = 16 << 10 };

struct converter {
    const struct perf_profile *recording;
    const struct image *binary;
    const struct arch *arch;
    struct edge_profile *profile;
    bool *is_binary;     /* for each module */
    uint64_t *addresses; /* for each place; may be ELSEWHERE */
    u64_vector passed;   /* the two ends of each branch that a run did not take */
};

static bool is_same_file(const struct perf_module *module, const char *path)
{
    struct stat status;
    char *real = realpath(path, NULL);
    const char *name = basename(module->path);
    bool same = strcmp(name, basename(path)) == 0 || (real && strcmp(name, basename(real)) == 0) ||
                (stat(path, &status) == 0 && status.st_ino == module->inode);
    free(real);
    return same;
}

static bool find_modules(struct converter *c, struct error *err)
{
    const struct perf_profile *recording = c->recording;
    struct cursor note = image_build_id(c->binary);
    struct build_id id = build_id_make(note.data, note.size);
    const struct perf_module *namesake = NULL, *hottest = NULL;
    bool found = false;
    for (size_t i = 0; i < recording->modules.count; i++) {
        const struct perf_module *module = &recording->modules.items[i];
        if (module->kind != MODULE_FILE)
            continue;
        bool same_file = is_same_file(module, c->binary->path);
        c->is_binary[i] = module->build_id.size ? is_recorded_build(module, &id) : same_file;
        found |= c->is_binary[i];
        namesake = same_file ? module : namesake;
        hottest = !hottest || module->self.samples > hottest->self.samples ? module : hottest;
    }
    if (found)
        return true;
    if (namesake)
        return FAIL(err, recording->path, "optimize the build that was recorded, or record again",
                    "it is of another build of %s: its build id is %s, and this one's is %s",
                    c->binary->path, build_id_text(&namesake->build_id).text,
                    id.size ? build_id_text(&id).text : "missing");
    return FAIL(err, recording->path, "record a command that runs this binary",
                "%s did not run in it; the busiest binary that did is %s", c->binary->path,
                hottest ? hottest->path : "unknown");
}

static uint64_t address_of_offset(const struct image *binary, uint64_t offset)
{
    for (uint32_t i = 0; i < binary->segment_count; i++) {
        const Elf64_Phdr *segment = &binary->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            offset - segment->p_offset < segment->p_filesz)
            return offset - segment->p_offset + segment->p_vaddr;
    }
    return ELSEWHERE;
}

/* Fails if many samples lie outside the binary's code: another file then ran under its name. */
static bool find_addresses(struct converter *c, struct error *err)
{
    const struct perf_profile *recording = c->recording;
    uint64_t inside = 0, outside = 0;
    for (size_t i = 0; i < recording->places.count; i++) {
        const struct perf_place *place = &recording->places.items[i];
        if (!c->is_binary[place->at.module])
            continue;
        c->addresses[i] = address_of_offset(c->binary, place->at.offset);
        *(c->addresses[i] == ELSEWHERE ? &outside : &inside) += place->self.samples;
    }
    return outside <= inside / 100 ||
           FAIL(err, recording->path, "record the binary as it was before hone rewrote it",
                "its samples of %s lie outside that file's code, so they are of another version",
                c->binary->path);
}

static void add_edge(struct converter *c, uint64_t from, uint64_t to, uint64_t count,
                     enum edge_kind kind)
{
    edge_profile_add(c->profile, (struct edge){from, to, (int64_t)count, kind});
}

static struct insn instruction_at(const struct converter *c, uint64_t address)
{
    struct cursor bytes = image_bytes_at(c->binary, address);
    struct insn insn = {.size = 1, .kind = INSN_INVALID};
    if (bytes.size > 0)
        c->arch->decode((struct code){bytes.data, address, bytes.size}, &insn);
    return insn;
}

static bool follows_call(const struct converter *c, uint64_t address)
{
    enum { LONGEST_CALL = 8 };
    for (unsigned size = c->arch->insn_alignment; size <= LONGEST_CALL;
         size += c->arch->insn_alignment) {
        struct insn insn = instruction_at(c, address - size);
        if (insn.size == size && (insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL))
            return true;
    }
    return false;
}

/* Leaves out returns, which the calls imply, and interrupts. */
static void add_taken(struct converter *c, uint64_t from, uint64_t to, uint64_t count)
{
    if (from == ELSEWHERE) {
        if (to != ELSEWHERE && !follows_call(c, to))
            add_edge(c, from, to, count, EDGE_CALL);
        return;
    }
    struct insn insn = instruction_at(c, from);
    if (insn_is_direct(&insn) && insn.target != to)
        return;
    if (insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL)
        add_edge(c, from, to, count, EDGE_CALL);
    else if (insn_is_direct(&insn) || insn.kind == INSN_INDIRECT_JUMP)
        add_edge(c, from, to, count, EDGE_BRANCH);
}

/* Adds a fall-through edge for each conditional branch from `start` up to `last`. Drops a run that
 * crosses a jump, a call or a return, as it cannot have happened. */
static void add_run(struct converter *c, uint64_t start, uint64_t last, uint64_t count)
{
    if (start == ELSEWHERE || last - start > LONGEST_RUN)
        return;
    c->passed.count = 0;
    uint64_t at = start;
    for (struct insn insn; at < last; at += insn.size) {
        insn = instruction_at(c, at);
        if (insn.kind == INSN_BRANCH) {
            VECTOR_PUSH(&c->passed, at);
            VECTOR_PUSH(&c->passed, at + insn.size);
        } else if ((insn.kind >= INSN_JUMP && insn.kind <= INSN_RETURN) ||
                   insn.kind == INSN_INVALID) {
            return;
        }
    }
    for (size_t i = 0; at == last && i < c->passed.count; i += 2)
        add_edge(c, c->passed.items[i], c->passed.items[i + 1], count, EDGE_BRANCH);
}

static bool has_branch_records(const struct converter *c)
{
    for (size_t i = 0; i < c->recording->branches.count; i++)
        if (c->addresses[c->recording->branches.items[i].from] != ELSEWHERE)
            return true;
    return false;
}

static void add_branch_records(struct converter *c)
{
    for (size_t i = 0; i < c->recording->branches.count; i++) {
        const struct place_pair *branch = &c->recording->branches.items[i];
        add_taken(c, c->addresses[branch->from], c->addresses[branch->to], branch->count);
    }
    for (size_t i = 0; i < c->recording->runs.count; i++) {
        const struct place_pair *run = &c->recording->runs.items[i];
        add_run(c, c->addresses[run->from], c->addresses[run->to], run->count);
    }
}

static bool add_samples(struct converter *c, struct error *err)
{
    uint64_t total = 0;
    for (size_t i = 0; i < c->recording->places.count; i++) {
        if (c->addresses[i] == ELSEWHERE)
            continue;
        uint64_t samples = c->recording->places.items[i].self.samples;
        add_edge(c, 0, c->addresses[i], samples, EDGE_SAMPLE);
        total += samples;
    }
    return total > 0 ||
           FAIL(err, c->recording->path, "record a longer run, or sample more often with -F",
                "none of its samples fell in %s", c->binary->path);
}

bool perf_to_edges(const struct perf_profile *recording, const struct image *binary,
                   struct edge_profile *profile, struct error *err)
{
    struct converter c = {.recording = recording,
                          .binary = binary,
                          .arch = arch_for(binary, err),
                          .profile = profile,
                          .is_binary = ALLOCATE(bool, recording->modules.count),
                          .addresses = ALLOCATE(uint64_t, recording->places.count)};
    bool ok = c.arch && find_modules(&c, err) && find_addresses(&c, err);
    if (ok && has_branch_records(&c))
        add_branch_records(&c);
    else if (ok)
        ok = add_samples(&c, err);
    profile->processes = recording->process_count;
    VECTOR_FREE(&c.passed);
    free(c.addresses);
    free(c.is_binary);
    return ok;
}
