#include "merge/fdata_job.h"

#include "base/output.h"
#include "base/parallel.h"
#include "base/text.h"
#include "profile/edges/raw.h"
#include "profile/fdata/convert.h"
#include "profile/fdata/yaml.h"
#include "rewrite/counts/match_fdata.h"

struct merger {
    struct merge_job *job;
    struct fdata sums[WORKER_LIMIT];
    struct edge_sum edges;
    const char *edges_path; /* the first input in hone's own format */
    u32_vector text_inputs;
    struct yaml_profile yaml;
    const char *yaml_path; /* the first input in YAML */
};

bool read_fdata_file(struct fdata *sum, const struct file *file, uint64_t weight,
                     const struct listener *listener, struct error *err)
{
    size_t unended_line;
    if (!fdata_read(sum, file, weight, &unended_line, err))
        return false;
    if (unended_line)
        tell_warning(listener,
                     "%s: line %zu has no newline; if the file was cut, its last count is too low",
                     file->path, unended_line);
    return true;
}

static bool add_edge_sum(struct fdata *sum, struct edge_sum *edges, const char *path,
                         struct error *err)
{
    if (!edge_sum_finish(edges, err))
        return false;
    edge_profile_settle(&edges->profile);
    edge_profile_drop_implied(&edges->profile);
    fdata_add_edges(sum, &edges->profile, path);
    return true;
}

static bool load_yaml(struct fdata *sum, const struct file *file, struct error *err)
{
    struct yaml_profile yaml = {0};
    bool ok = yaml_profile_read(&yaml, file, err);
    if (ok)
        yaml_profile_to_fdata(&yaml, file->path, sum);
    yaml_profile_free(&yaml);
    return ok;
}

bool load_as_fdata(struct fdata *sum, const struct file *file, const struct listener *listener,
                   struct error *err)
{
    if (looks_like_yaml_profile(file->data, file->size))
        return load_yaml(sum, file, err);
    if (!is_edge_profile(file->data, file->size))
        return read_fdata_file(sum, file, 1, listener, err);
    struct edge_sum edges = {.profile.is_for_fdata = true};
    bool ok = edge_sum_add(&edges, file, 1, err) && add_edge_sum(sum, &edges, file->path, err);
    edge_sum_free(&edges);
    return ok;
}

static bool judge_match(const struct binary *binary, const char *path, struct fdata_match match,
                        const struct listener *listener, struct error *err)
{
    uint64_t unmatched = match.without_function + match.without_instruction;
    if (unmatched == 0)
        return true;
    struct error finding;
    error_set(&finding, path, NULL,
              "%s of %s entries do not match %s: %s match no function and %s no instruction; the "
              "hottest is in %.200s",
              grouped(unmatched).text, grouped(unmatched + match.matched).text, binary->image.path,
              grouped(match.without_function).text, grouped(match.without_instruction).text,
              match.hottest_unmatched->spelling);
    if (unmatched > match.matched)
        return FAIL(err, path,
                    binary->image.symtab.count
                        ? "give a profile of this very build; or add --stale, and name the "
                          "profiled one with --old-binary"
                        : "give the binary with its symbols, and a profile of that build",
                    "it is a profile of another binary, as %s", finding.cause);
    tell_error(listener, &finding);
    return true;
}

uint64_t count_fdata_matches(const struct binary *binary, const struct fdata *fdata)
{
    struct edge_profile unused = {0};
    uint64_t matched = match_fdata(binary, fdata, &unused).matched;
    edge_profile_free(&unused);
    return matched;
}

bool train_with_fdata(const struct binary *binary, const struct fdata *fdata,
                      struct edge_profile *profile, const struct listener *listener,
                      struct error *err)
{
    const char *path = fdata->heading.path;
    struct edge_profile counted = *profile;
    *profile = (struct edge_profile){0};
    edge_profile_settle(&counted);
    edge_profile_drop_implied(&counted);
    bool ok = fdata_check_headings(fdata, err) &&
              judge_match(binary, path, match_fdata(binary, fdata, profile), listener, err) &&
              edge_profile_merge(profile, &counted, 1, path, err);
    edge_profile_free(&counted);
    return ok;
}

/* Adds hone's own profiles at once and in order, so that the first one decides which binary the sum
 * is for. Large fdata files are queued for the workers. */
static void sort_out_input(struct merger *m, uint32_t index)
{
    struct merge_input *input = &m->job->inputs.items[index];
    struct file file;
    struct error why;
    bool ok = merge_open(m->job, index, &file, &why);
    if (ok && is_edge_profile(file.data, file.size)) {
        tell_progress(m->job->listener, "merging %u of %zu", index + 1, m->job->inputs.count);
        ok = edge_sum_add(&m->edges, &file, input->weight, &why);
        m->edges_path = ok && !m->edges_path ? input->path : m->edges_path;
    } else if (ok && looks_like_yaml_profile(file.data, file.size)) {
        struct yaml_profile part = {0};
        ok = yaml_profile_read(&part, &file, &why) &&
             yaml_profile_add(&m->yaml, &part, input->weight, input->path, &why);
        m->yaml_path = ok && !m->yaml_path ? input->path : m->yaml_path;
        yaml_profile_free(&part);
    } else if (ok && !file.mapped) {
        ok = read_fdata_file(&m->sums[0], &file, input->weight, m->job->listener, &why);
    } else if (ok) {
        VECTOR_PUSH(&m->text_inputs, index);
    }
    if (!ok)
        merge_reject(m->job, index, &why);
    file_close(&file);
}

static void add_text_input(void *merger, size_t place, unsigned worker)
{
    struct merger *m = merger;
    uint32_t index = m->text_inputs.items[place];
    struct file file;
    struct error why;
    if (m->job->stopped)
        return;
    if (!merge_open(m->job, index, &file, &why) ||
        !read_fdata_file(&m->sums[worker], &file, m->job->inputs.items[index].weight,
                         m->job->listener, &why))
        merge_reject(m->job, index, &why);
    file_close(&file);
}

/* Leaves the whole sum in `sums[0]`. */
static bool sum_inputs(struct merger *m, struct error *err)
{
    m->edges.profile.is_for_fdata = true;
    for (uint32_t i = 0; i < m->job->inputs.count && !m->job->stopped; i++)
        sort_out_input(m, i);
    if (m->text_inputs.count)
        tell_progress(m->job->listener, "merging %zu files", m->text_inputs.count);
    parallel_for(m->text_inputs.count, 1, add_text_input, m);
    if (!merge_verdict(m->job, err))
        return false;
    for (unsigned i = 1; i < WORKER_LIMIT; i++) {
        fdata_add(&m->sums[0], &m->sums[i]);
        fdata_free(&m->sums[i]);
    }
    return (!m->edges_path || add_edge_sum(&m->sums[0], &m->edges, m->edges_path, err)) &&
           fdata_check_headings(&m->sums[0], err);
}

static void drain(void *output, struct buffer *text)
{
    output_write(output, text->data, text->size);
    text->size = 0;
}

bool write_yaml_file(const struct yaml_profile *yaml, const char *path, struct error *err)
{
    struct buffer text = {0};
    yaml_profile_write(yaml, &text);
    bool ok = write_whole_file(path, text.data, text.size, err);
    buffer_free(&text);
    return ok;
}

bool write_fdata_file(const struct fdata *sum, const char *path, struct error *err)
{
    struct output out;
    struct buffer text = {0};
    if (!output_open(&out, path, err))
        return false;
    fdata_write(sum, &text, drain, &out);
    drain(&out, &text);
    buffer_free(&text);
    return output_commit(&out, err);
}

static bool write_sum(const struct merger *m, struct error *err)
{
    const char *other = m->sums[0].heading.path;
    if (m->yaml_path && other)
        return FAIL(err, m->yaml_path,
                    "give both to `hone optimize`, or merge each format by itself",
                    "it is in YAML, but %s is not", other);
    merge_allow_running_total(m->job, m->yaml_path ? looks_like_yaml_profile : looks_like_fdata);
    return m->yaml_path ? write_yaml_file(&m->yaml, m->job->output, err)
                        : write_fdata_file(&m->sums[0], m->job->output, err);
}

static void summarize(const struct merger *m)
{
    const struct fdata *sum = &m->sums[0];
    uint64_t lines = 0, saturated = 0, unfinished = m->edges.profile.unfinished;
    for (size_t i = 0; i < sum->entries.count; i++) {
        lines += sum->entries.items[i].is_listed;
        saturated += sum->entries.items[i].total.count == UINT64_MAX;
    }
    if (saturated)
        tell_warning(m->job->listener,
                     "%s sum%s held at the largest count, 2^64 - 1, after an overflow",
                     grouped(saturated).text, saturated == 1 ? " was" : "s were");
    if (unfinished)
        tell_note(m->job->listener,
                  "%s process%s did not finish; what was counted until then is merged",
                  grouped(unfinished).text, unfinished == 1 ? "" : "es");
    m->job->summary = (struct merge_summary){
        .format = SUM_FDATA,
        .fdata = {sum->heading.has_samples || m->yaml.has_samples, m->yaml_path != NULL,
                  lines + m->yaml.blocks.count, unfinished, saturated}};
}

static bool merge(struct merge_job *job, struct error *err)
{
    struct merger *m = ALLOCATE(struct merger, 1);
    m->job = job;
    bool ok = sum_inputs(m, err) && write_sum(m, err);
    if (ok)
        summarize(m);
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        fdata_free(&m->sums[i]);
    edge_sum_free(&m->edges);
    yaml_profile_free(&m->yaml);
    VECTOR_FREE(&m->text_inputs);
    free(m);
    return ok;
}

static enum match recognise(const uint8_t *data, size_t size)
{
    return looks_like_fdata(data, size) || looks_like_yaml_profile(data, size) ? MATCH_LIKELY
                                                                               : MATCH_NONE;
}

const struct profile_kind kind_fdata = {
    .name = "fdata",
    .title = "BOLT's fdata",
    .recognise = recognise,
    .merge = merge,
    .refuses_empty_files = true,
};
