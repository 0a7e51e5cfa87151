#include "profile/perf/to_edges.h"

#include "profile/perf/branch_records.h"
#include "profile/perf/module_files.h"

#include <sys/stat.h>

struct converter {
    const struct perf_profile *recording;
    const struct image *binary; /* the file that ran */
    struct branch_records records;
    bool *is_binary;     /* for each module */
    uint64_t *addresses; /* for each place; may be ELSEWHERE */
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
        add_taken_branch(&c->records, c->addresses[branch->from], c->addresses[branch->to],
                         branch->count);
    }
    for (size_t i = 0; i < c->recording->runs.count; i++) {
        const struct place_pair *run = &c->recording->runs.items[i];
        add_straight_run(&c->records, c->addresses[run->from], c->addresses[run->to], run->count);
    }
}

bool perf_to_edges(const struct perf_profile *recording, const struct image *ran,
                   const struct image *binary, struct edge_profile *profile, struct error *err)
{
    struct converter c = {recording, ran, .is_binary = ALLOCATE(bool, recording->modules.count),
                          .addresses = ALLOCATE(uint64_t, recording->places.count)};
    for (size_t i = 0; i < recording->modules.count; i++)
        c.is_binary[i] = is_recorded_module(&recording->modules.items[i], ran);
    bool ok =
        branch_records_start(&c.records, ran, binary, profile, err) && find_addresses(&c, err);
    if (ok && has_branch_records(&c))
        add_branch_records(&c);
    else if (ok && (recording->branches.count == 0 || profile->edges.count == 0))
        for (size_t i = 0; i < recording->places.count; i++)
            add_sampled_address(&c.records, c.addresses[i],
                                recording->places.items[i].self.samples);
    profile->processes = recording->process_count;
    branch_records_free(&c.records);
    free(c.addresses);
    free(c.is_binary);
    return ok;
}
