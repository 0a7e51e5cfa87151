#include "merge/folder_parts.h"

#include "base/temporary.h"
#include "profile/edges/raw.h"

/* The files of one binary. */
struct group {
    struct edge_sum first; /* only its identity and name are used */
    const_string_vector paths;
};
typedef VECTOR(struct group) group_vector;

/* A raw file's header is enough to match it with a group. Returns NULL for a damaged file. */
static struct group *find_group(group_vector *groups, const struct file *file)
{
    for (size_t i = 0; i < groups->count && !is_merged_edge_profile(file->data, file->size); i++)
        if (!edge_sum_is_foreign(&groups->items[i].first, file))
            return &groups->items[i];
    struct edge_sum sum = {0};
    struct group *found = NULL;
    bool is_read = edge_sum_add(&sum, file, 1, &(struct error){0});
    for (size_t i = 0; is_read && !found && i < groups->count; i++)
        if (!edge_profile_is_of_another(&groups->items[i].first.profile, sum.profile.identity))
            found = &groups->items[i];
    if (!is_read || found) {
        edge_sum_free(&sum);
        return found;
    }
    VECTOR_PUSH(groups, (struct group){.first = sum});
    return &VECTOR_LAST(groups);
}

/* Files that are no profile go with the first group, whose merge reports them. */
static void sort_into_groups(const string_vector *paths, group_vector *groups)
{
    const_string_vector others = {0};
    for (size_t i = 0; i < paths->count; i++) {
        struct file file;
        struct error unread;
        const struct profile_kind *kind =
            file_open(&file, paths->items[i], &unread) ? recognise_kind(&file, &unread) : NULL;
        struct group *group = kind == &kind_edges ? find_group(groups, &file) : NULL;
        VECTOR_PUSH(group ? &group->paths : &others, paths->items[i]);
        file_close(&file);
        if (kind && kind != &kind_edges && groups->count == 0)
            break;
    }
    if (groups->count > 0)
        VECTOR_APPEND(&groups->items[0].paths, others.items, others.count);
    VECTOR_FREE(&others);
}

static bool sum_group(const struct group *group, const struct merge_job *settings,
                      struct folder_parts *parts, struct error *err)
{
    if (!parts->scratch && !(parts->scratch = temporary_folder(err)))
        return false;
    char *path = format_string("%s/%zu", parts->scratch, parts->list.count);
    struct merge_job job = *settings;
    job.output = path;
    const const_string_vector none = {0};
    bool ok = merge_job_add_all(&job, &group->paths, &none, &none, err) && merge_job_run(&job, err);
    folder_parts_add(parts, group->first.profile.binary_name, path);
    merge_job_free(&job);
    free(path);
    return ok;
}

bool sum_each_binary(const char *path, const struct merge_job *settings, struct folder_parts *parts,
                     struct error *err)
{
    string_vector paths = {0};
    group_vector groups = {0};
    bool ok = !is_folder(path) || list_files(path, &paths, err);
    if (ok)
        sort_into_groups(&paths, &groups);
    for (size_t i = 0; i < groups.count; i++) {
        ok = ok && (groups.count < 2 || sum_group(&groups.items[i], settings, parts, err));
        edge_sum_free(&groups.items[i].first);
        VECTOR_FREE(&groups.items[i].paths);
    }
    VECTOR_FREE(&groups);
    string_vector_free(&paths);
    return ok;
}

void folder_parts_add(struct folder_parts *parts, const char *title, const char *path)
{
    VECTOR_PUSH(&parts->list, (struct folder_part){copy_string(title), copy_string(path)});
}

void folder_parts_free(struct folder_parts *parts)
{
    for (size_t i = 0; i < parts->list.count; i++) {
        free(parts->list.items[i].title);
        free(parts->list.items[i].path);
    }
    VECTOR_FREE(&parts->list);
    if (parts->scratch)
        temporary_remove(parts->scratch);
    free(parts->scratch);
}
