/* Finds the debug sections in an image, unpacks them, and packs the results the same way. */
#include "base/file.h"
#include "base/parallel.h"
#include "base/path.h"
#include "dwarf/debug_file.h"
#include "dwarf/extend/split_files.h"
#include "dwarf/extend/stored.h"

#define SECTION_SHARED_LINK ".gnu_debugaltlink"

struct job {
    const struct debug_input *input;
    struct debug_sections x;
    struct stored_section stored[DEBUG_SECTION_COUNT];
    bool is_unchanged[DEBUG_SECTION_COUNT];

    /* The file that dwz made of what several binaries share. */
    char *shared_path;
    struct file shared_file;
    struct stored_section shared_strings;
};

static void load_section(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct job *job = context;
    const struct image *holder = job->input->holder;
    stored_section_load(&job->stored[index], holder,
                        find_debug_section(holder, debug_section_names[index], NULL));
    job->x.in[index] = job->stored[index].bytes;
}

/* The caller frees the result. */
static char *beside(const char *file, const char *name)
{
    char *resolved = realpath(file, NULL), *folder = folder_of(resolved ?: file);
    char *path = *name == '/' ? copy_string(name) : format_string("%s/%s", folder, name);
    free(folder);
    free(resolved);
    return path;
}

/* Only its strings are read, for the folders of units. The output refers to it as the input does,
 * so a relative link becomes absolute unless it holds at the destination too. */
static void follow_shared_link(struct job *job, debug_replacement_vector *replacements)
{
    const struct debug_input *input = job->input;
    struct cursor c =
        image_section_bytes(input->holder, image_section(input->holder, SECTION_SHARED_LINK));
    const char *name = cursor_string(&c);
    if (!*name)
        return;
    job->shared_path = beside(input->holder->path, name);
    if (!is_regular_file(job->shared_path)) {
        free(job->shared_path);
        struct debug_link link = {.id = build_id_make(c.data + c.pos, cursor_left(&c))};
        job->shared_path = debug_file_locate(&link, input->holder->path);
    }
    struct image image;
    struct error ignored;
    if (!job->shared_path || !file_open(&job->shared_file, job->shared_path, &ignored) ||
        !image_parse_debug_file(&image, job->shared_path, job->shared_file.data,
                                job->shared_file.size, &ignored))
        return;
    stored_section_load(&job->shared_strings, &image,
                        find_debug_section(&image, debug_section_names[DEBUG_STR], NULL));
    job->x.shared_strings = job->shared_strings.bytes;

    char *there = input->destination ? beside(input->destination, name) : NULL;
    char *absolute = realpath(job->shared_path, NULL);
    if (*name != '/' && absolute && !(there && is_same_file(there, absolute))) {
        struct debug_replacement link = {.name = SECTION_SHARED_LINK};
        buffer_string(&link.content, absolute);
        buffer_bytes(&link.content, c.data + c.pos, cursor_left(&c));
        VECTOR_PUSH(replacements, link);
    }
    free(there);
    free(absolute);
}

static void finish_section(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct job *job = context;
    struct stored_section *stored = &job->stored[index];
    const struct cursor *in = &stored->bytes;
    struct buffer *out = &job->x.out[index];
    job->is_unchanged[index] =
        (index >= DEBUG_STR && out->size == 0) ||
        (in->size == out->size && (in->size == 0 || memcmp(in->data, out->data, in->size) == 0));
    free(stored->unpacked);
    stored->unpacked = NULL;
    if (!job->is_unchanged[index] && stored->compression)
        stored_section_pack(stored, out);
}

static void add_replacement(const struct image *image, const char *name, const Elf64_Shdr *header,
                            struct buffer content, debug_replacement_vector *replacements)
{
    struct debug_replacement replacement = {.name = name, .content = content};
    if (header) {
        replacement.name = image_section_name(image, header);
        replacement.flags = content.size ? header->sh_flags : 0;
    }
    VECTOR_PUSH(replacements, replacement);
}

static void collect_replacements(struct job *job, debug_replacement_vector *replacements)
{
    const struct image *holder = job->input->holder;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        if (job->is_unchanged[i])
            continue;
        add_replacement(holder, debug_section_names[i], job->stored[i].header, job->x.out[i],
                        replacements);
        job->x.out[i] = (struct buffer){0};
    }
    /* These know nothing of the clones, and debuggers do without them. */
    static const char *const indexes[] = {".gdb_index",      ".debug_names",
                                          ".debug_pubnames", ".debug_gnu_pubnames",
                                          ".debug_pubtypes", ".debug_gnu_pubtypes"};
    for (size_t i = 0; i < COUNT_OF(indexes) && !job->is_unchanged[DEBUG_INFO]; i++) {
        const Elf64_Shdr *header = find_debug_section(holder, indexes[i], NULL);
        if (header)
            add_replacement(holder, NULL, header, (struct buffer){0}, replacements);
    }
}

bool extend_debug_info(const struct debug_input *input, const struct code_changes *changes,
                       debug_replacement_vector *replacements, struct error *err)
{
    struct job job = {
        .input = input,
        .x = {.changes = changes, .map = &changes->map, .code_start = input->binary->code_start}};
    struct debug_sections *x = &job.x;
    parallel_for(DEBUG_SECTION_COUNT, 1, load_section, &job);
    for (enum debug_section section = 0; section < DEBUG_SECTION_COUNT; section++)
        if (x->in[section].failed)
            note_fault(x, section, 0, "compressed data that cannot be unpacked");
    follow_shared_link(&job, replacements);
    bool ok = x->fault || join_split_files(x, input, err);
    if (ok && !x->fault && x->in[DEBUG_INFO].size > 0 && extend_sections(x)) {
        parallel_for(DEBUG_SECTION_COUNT, 1, finish_section, &job);
        collect_replacements(&job, replacements);
    }
    if (x->fault)
        ok = FAIL(err, input->holder->path,
                  input->holder == input->binary
                      ? "remove the debug information first, with `strip --strip-debug`"
                      : "do without the debug file, with --debug-file none",
                  "%s has %s at offset %#lx", debug_section_names[x->faulty_section], x->fault,
                  x->fault_offset);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        stored_section_free(&job.stored[i]);
    stored_section_free(&job.shared_strings);
    file_close(&job.shared_file);
    free(job.shared_path);
    debug_sections_free(x);
    return ok;
}

void debug_replacements_free(debug_replacement_vector *replacements)
{
    for (size_t i = 0; i < replacements->count; i++)
        buffer_free(&replacements->items[i].content);
    VECTOR_FREE(replacements);
}
