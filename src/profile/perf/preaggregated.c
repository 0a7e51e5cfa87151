#include "profile/perf/preaggregated.h"

#include "base/lines.h"
#include "profile/perf/branch_records.h"
#include "profile/perf/recording.h"

#include <ctype.h>
#include <errno.h>

enum { FIELD_LIMIT = 5, LINE_LIMIT = 4096 };

struct reader {
    struct branch_records records;
    struct build_id_text build_id;
    VECTOR(struct edge) samples;
    bool wants_samples, has_branches;
    char *event;
};

static bool read_number(const char *text, int base, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, base);
    return isxdigit((unsigned char)*text) && end > text && !*end && !errno;
}

/* A recorded build id may be padded or cut. -1 stands for an end that was not seen. */
static bool read_place(const struct reader *r, const char *text, uint64_t *address)
{
    const char *colon = strchr(text, ':'), *digits = colon ? colon + 1 : text;
    if (strcmp(digits, "-1") == 0)
        *address = ELSEWHERE;
    else if (!read_number(digits, 16, address))
        return false;
    const struct image *ran = r->records.ran;
    size_t length = colon ? MINIMUM((size_t)(colon - text), strlen(r->build_id.text)) : 0;
    if ((colon && (length < 2 || strncasecmp(text, r->build_id.text, length) != 0)) ||
        *address < ran->code_start || *address >= ran->code_end)
        *address = ELSEWHERE;
    return true;
}

static bool add_record(struct reader *r, char *const *fields, size_t count)
{
    char kind = fields[0][1] ? '?' : fields[0][0];
    if (kind == 'E' && count == 2) {
        r->event = r->event ?: copy_string(fields[1]);
        return true;
    }
    size_t place_count = kind == 'S' ? 1 : strchr("BFfr", kind) ? 2 : strchr("TR", kind) ? 3 : 0;
    uint64_t places[3] = {0}, numbers[2] = {0};
    if (place_count == 0 || count != 2 + place_count + (kind == 'B'))
        return false;
    for (size_t i = 1; i < count; i++)
        if (!(i <= place_count ? read_place(r, fields[i], &places[i - 1])
                               : read_number(fields[i], 10, &numbers[i - 1 - place_count])))
            return false;
    uint64_t times = MINIMUM(numbers[0], INT64_MAX);
    if (kind == 'S')
        VECTOR_PUSH(&r->samples, (struct edge){0, places[0], (int64_t)times, EDGE_SAMPLE});
    if (kind == 'S' || r->wants_samples)
        return true;
    r->has_branches = true;
    if (kind == 'B' || place_count == 3)
        add_taken_branch(&r->records, places[0], places[1], times);
    if (kind != 'B')
        add_straight_run(&r->records, places[place_count - 2], places[place_count - 1], times);
    return true;
}

static bool read_line(struct reader *r, const struct lines *line)
{
    char text[LINE_LIMIT], *fields[FIELD_LIMIT + 1], *rest;
    if (line->length >= sizeof text || memchr(line->text, 0, line->length))
        return false;
    memcpy(text, line->text, line->length);
    text[line->length] = '\0';
    size_t count = 0;
    while (count <= FIELD_LIMIT && (fields[count] = strtok_r(count ? NULL : text, " \t", &rest)))
        count++;
    return count > 0 && add_record(r, fields, count);
}

bool preaggregated_to_edges(const struct file *file, const struct image *ran,
                            const struct image *binary, bool wants_samples,
                            struct edge_profile *profile, char **event, struct error *err)
{
    struct cursor note = image_build_id(ran);
    struct build_id id = build_id_make(note.data, note.size);
    struct reader r = {.build_id = build_id_text(&id), .wants_samples = wants_samples};
    bool ok = branch_records_start(&r.records, ran, binary, profile, err);
    for (struct lines line = lines_make(file->data, file->size); ok && lines_next(&line);)
        ok =
            read_line(&r, &line) ||
            FAIL(
                err, file->path,
                "a line is E EVENT, S PLACE COUNT, B FROM TO COUNT MISPREDICTED, F START END COUNT "
                "or T FROM START END COUNT",
                "line %zu is not a pre-aggregated record", line.number);
    for (size_t i = 0; ok && !r.has_branches && i < r.samples.count; i++)
        add_sampled_address(&r.records, r.samples.items[i].to, (uint64_t)r.samples.items[i].count);
    *event = r.event;
    VECTOR_FREE(&r.samples);
    branch_records_free(&r.records);
    return ok;
}
