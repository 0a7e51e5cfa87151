#include "merge/recordings.h"

#include "elf/sections.h"
#include "profile/perf/module_files.h"
#include "profile/perf/preaggregated.h"
#include "profile/perf/to_edges.h"
#include "profile/perf/tuned_code.h"

struct search {
    const struct perf_profile *recording;
    const struct binary *binary;
    struct edge_profile *profile;
    bool *is_taken; /* for each module */
    bool is_found;
};

/* A tuned file misses the cache less, so a rarely run function that the original's samples showed
 * may now get none. Each function that has a copy therefore counts as sampled at least once. */
static bool keep_copied_functions(const struct search *s, const struct image *tuned,
                                  struct error *err)
{
    const struct binary *binary = s->binary;
    map_range_vector ranges = {0};
    bool *is_sampled = ALLOCATE(bool, binary->functions.count);
    bool ok = address_map_read(tuned, &ranges, err);
    for (size_t i = 0; i < s->profile->edges.count; i++) {
        const struct function *function = function_at(binary, s->profile->edges.items[i].to);
        if (function)
            is_sampled[function_index(binary, function)] = true;
    }
    for (size_t i = 0; ok && i < ranges.count; i++) {
        const struct function *function = function_at(binary, ranges.items[i].origin);
        if (!function || is_sampled[function_index(binary, function)])
            continue;
        is_sampled[function_index(binary, function)] = true;
        edge_profile_add(s->profile,
                         (struct edge){0, function_address(binary, function), 1, EDGE_SAMPLE});
    }
    VECTOR_FREE(&ranges);
    free(is_sampled);
    return ok;
}

static bool add_modules_of(struct search *s, const struct image *ran, struct error *err)
{
    bool has_samples = false;
    for (size_t i = 0; i < s->recording->modules.count; i++) {
        if (!s->is_taken[i] && is_recorded_module(&s->recording->modules.items[i], ran))
            has_samples = s->is_taken[i] = true;
    }
    s->is_found |= has_samples;
    const struct image *original = &s->binary->image;
    return !has_samples || (perf_to_edges(s->recording, ran, original, s->profile, err) &&
                            (ran == original || !edge_profile_has_samples(s->profile) ||
                             keep_copied_functions(s, ran, err)));
}

static bool add_if_tuned(struct search *s, const char *path, struct error *err)
{
    struct file file;
    struct image image;
    struct error unusable;
    if (!is_regular_file(path) || !file_open(&file, path, &unusable))
        return true;
    bool ok = !image_parse(&image, path, file.data, file.size, &unusable) ||
              !image_section(&image, SECTION_ADDRESS_MAP) ||
              image_section(&image, SECTION_COUNTERS) ||
              !is_rewrite_of(&image, &s->binary->image) || add_modules_of(s, &image, err);
    file_close(&file);
    return ok;
}

bool add_recorded_binary(const struct perf_profile *recording, const struct binary *binary,
                         const const_string_vector *tuned_paths, struct edge_profile *profile,
                         bool *is_found, struct error *err)
{
    struct search s = {recording, binary, profile, ALLOCATE(bool, recording->modules.count), false};
    bool ok = true;
    for (size_t i = 0; ok && i < tuned_paths->count; i++)
        ok = add_if_tuned(&s, tuned_paths->items[i], err);
    for (size_t i = 0; ok && i < recording->modules.count; i++) {
        const struct perf_module *module = &recording->modules.items[i];
        if (module->kind != MODULE_FILE || module->self.samples == 0)
            continue;
        char *cached = perf_cache_path(&module->build_id, "elf");
        ok = (s.is_taken[i] || add_if_tuned(&s, module->path, err)) &&
             (s.is_taken[i] || add_if_tuned(&s, cached, err));
        free(cached);
    }
    ok = ok && add_modules_of(&s, &binary->image, err);
    *is_found = s.is_found;
    free(s.is_taken);
    return ok;
}

bool add_preaggregated(const struct file *text, const struct image *binary,
                       const const_string_vector *tuned_paths, bool wants_samples,
                       struct edge_profile *profile, char **event, struct error *err)
{
    if (tuned_paths->count == 0)
        return preaggregated_to_edges(text, binary, binary, wants_samples, profile, event, err);
    const char *path = tuned_paths->items[0];
    struct file file = {0};
    struct image tuned;
    bool ok =
        file_open(&file, path, err) && image_parse(&tuned, path, file.data, file.size, err) &&
        (is_rewrite_of(&tuned, binary) || FAIL(err, path, "give the binary that it was made from",
                                               "it is not a tuned file of %s", binary->path)) &&
        preaggregated_to_edges(text, &tuned, binary, wants_samples, profile, event, err);
    file_close(&file);
    return ok;
}
