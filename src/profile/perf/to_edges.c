#include "profile/perf/to_edges.h"

#include "arch/arch.h"
#include "profile/perf/module_files.h"
#include "profile/perf/tuned_code.h"

#include <sys/stat.h>

/* A longer stretch between two taken branches means that records are missing between them. */
enum { LONGEST_RUN = 16 << 10 };

struct converter {
    const struct perf_profile *recording;
    const struct image *binary;     /* the file that ran */
    const struct tuned_code *tuned; /* NULL if that is the original */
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

bool is_recorded_module(const struct perf_module *module, const struct image *binary)
{
    struct cursor note = image_build_id(binary);
    struct build_id id = build_id_make(note.data, note.size);
    return module->kind == MODULE_FILE &&
           (module->build_id.size ? is_recorded_build(module, &id)
                                  : is_same_file(module, binary->path));
}

bool explain_missing_module(const struct perf_profile *recording, const struct image *binary,
                            struct error *err)
{
    struct cursor note = image_build_id(binary);
    struct build_id id = build_id_make(note.data, note.size);
    const struct perf_module *namesake = NULL, *hottest = NULL;
    for (size_t i = 0; i < recording->modules.count; i++) {
        const struct perf_module *module = &recording->modules.items[i];
        if (module->kind != MODULE_FILE)
            continue;
        namesake = is_same_file(module, binary->path) ? module : namesake;
        hottest = !hottest || module->self.samples > hottest->self.samples ? module : hottest;
    }
    if (namesake)
        return FAIL(err, recording->path,
                    "record again; or name the file that ran with --old-binary, and add --stale if "
                    "it is not a tuned file of this build",
                    "it is of another build of %s: its build id is %s, and this one's is %s",
                    binary->path, build_id_text(&namesake->build_id).text,
                    id.size ? build_id_text(&id).text : "missing");
    return FAIL(
        err, recording->path,
        "record a command that runs this binary; for an earlier build, add --stale and name "
        "it with --old-binary",
        "%s did not run in it; the busiest binary that did is %s", binary->path,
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
           FAIL(err, recording->path, "name the file that ran with --old-binary",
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
            add_edge(c, from, c->tuned ? original_address(c->tuned, to) : to, count, EDGE_CALL);
        return;
    }
    struct insn insn = instruction_at(c, from);
    if (insn_is_direct(&insn) && insn.target != to)
        return;
    if (c->tuned && insn.kind >= INSN_JUMP && insn.kind <= INSN_RETURN)
        add_original_edges(c->tuned, from, to, count, c->profile);
    else if (insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL)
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
        if ((insn.kind >= INSN_JUMP && insn.kind <= INSN_RETURN && insn.kind != INSN_BRANCH) ||
            insn.kind == INSN_INVALID)
            return;
        /* In a tuned file, any two neighbours may have had a jump between them. */
        if (insn.kind == INSN_BRANCH || c->tuned) {
            VECTOR_PUSH(&c->passed, at);
            VECTOR_PUSH(&c->passed, at + insn.size);
        }
    }
    for (size_t i = 0; at == last && i < c->passed.count; i += 2) {
        if (c->tuned)
            add_original_edges(c->tuned, c->passed.items[i], c->passed.items[i + 1], count,
                               c->profile);
        else
            add_edge(c, c->passed.items[i], c->passed.items[i + 1], count, EDGE_BRANCH);
    }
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

static void add_samples(struct converter *c)
{
    for (size_t i = 0; i < c->recording->places.count; i++) {
        uint64_t address = c->tuned ? original_address(c->tuned, c->addresses[i]) : c->addresses[i];
        if (address != ELSEWHERE)
            add_edge(c, 0, address, c->recording->places.items[i].self.samples, EDGE_SAMPLE);
    }
}

bool perf_to_edges(const struct perf_profile *recording, const struct image *ran,
                   const struct image *binary, struct edge_profile *profile, struct error *err)
{
    struct tuned_code tuned = {binary, arch_for(binary, err), {0}};
    struct converter c = {.recording = recording,
                          .binary = ran,
                          .tuned = ran == binary ? NULL : &tuned,
                          .arch = tuned.arch,
                          .profile = profile,
                          .is_binary = ALLOCATE(bool, recording->modules.count),
                          .addresses = ALLOCATE(uint64_t, recording->places.count)};
    for (size_t i = 0; i < recording->modules.count; i++)
        c.is_binary[i] = is_recorded_module(&recording->modules.items[i], ran);
    bool ok = c.arch && (!c.tuned || address_map_read(ran, &tuned.ranges, err)) &&
              find_addresses(&c, err);
    if (ok && has_branch_records(&c))
        add_branch_records(&c);
    else if (ok && (recording->branches.count == 0 || profile->edges.count == 0))
        add_samples(&c);
    profile->processes = recording->process_count;
    VECTOR_FREE(&tuned.ranges);
    VECTOR_FREE(&c.passed);
    free(c.addresses);
    free(c.is_binary);
    return ok;
}
