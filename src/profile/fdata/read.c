/* Nearly all of a file is long names, and the entries are too many for the cache. But the files of
 * one program list much the same lines in the same order. So the entries are chained in that order,
 * and a line is first sought a few links after the line before. Only if it is not there is it
 * hashed. */
#include "base/lines.h"
#include "profile/fdata/fdata.h"
#include "profile/fdata/numbers.h"

#include <ctype.h>

enum { NAME_LIMIT = 1 << 24, RELEASE_STEP = 4 << 20, LINKS_TRIED = 8 };

static const char BOLTED_HEADING[] = "boltedcollection", SAMPLES_HEADING[] = "no_lbr";

struct reader {
    struct fdata *sum;
    bool has_samples;
    const char *at, *end; /* the rest of the line */
    const char *file_end;
    const char *expected; /* what was missing at `at` */
    uint32_t previous;    /* the entry of the line before, or NO_INDEX */
    u32_vector touched;   /* the entries with pending counts */
};

static bool refuse(struct reader *r, const char *expected)
{
    r->expected = expected;
    return false;
}

/* Moves to the next field, if this one ends at `stop`. */
static inline bool end_field(struct reader *r, const char *stop)
{
    if (stop == r->at || (stop < r->end && *stop != ' '))
        return false;
    while (stop < r->end && *stop == ' ')
        stop++;
    r->at = stop;
    return true;
}

static inline bool take_offset(struct reader *r, uint64_t *offset)
{
    const char *stop = read_number(r->at, r->end, r->file_end, 16, offset);
    return (stop && end_field(r, stop)) || refuse(r, "a hexadecimal offset");
}

static inline bool take_count(struct reader *r, uint64_t *count)
{
    const char *stop = read_number(r->at, r->end, r->file_end, 10, count);
    return (stop && end_field(r, stop)) ||
           refuse(r, stop ? "a decimal count" : "a count below 2^64");
}

static inline bool take_guessed_name(struct reader *r, unsigned kind, uint32_t guess)
{
    if (guess == NO_INDEX)
        return false;
    const struct fdata_symbol *symbol = &r->sum->symbols.items[guess];
    return symbol->kind == kind && symbol->length < (size_t)(r->end - r->at) &&
           memcmp(r->at, symbol->spelling, symbol->length) == 0 &&
           end_field(r, r->at + symbol->length);
}

/* The first space that no backslash protects, or NULL. */
static const char *find_name_end(const char *name, const char *end)
{
    for (const char *space = name; (space = memchr(space, ' ', (size_t)(end - space))); space++) {
        const char *backslashes = space;
        while (backslashes > name && backslashes[-1] == '\\')
            backslashes--;
        if ((space - backslashes) % 2 == 0)
            return space;
    }
    return NULL;
}

static bool take_new_name(struct reader *r, unsigned kind, uint32_t *symbol)
{
    const char *name = r->at, *stop = find_name_end(name, r->end);
    if (!stop)
        return refuse(r, "a name and an offset");
    size_t length = (size_t)(stop - name);
    if (length > NAME_LIMIT || memchr(name, 0, length))
        return refuse(r, "a name of at most 16 MiB, with no zero byte");
    *symbol =
        fdata_intern_symbol(r->sum, (struct fdata_symbol){name, (uint32_t)length, (uint8_t)kind});
    return end_field(r, stop);
}

static inline bool take_symbol(struct reader *r, uint32_t guess, uint32_t second_guess,
                               uint32_t *symbol)
{
    unsigned kind = r->at < r->end ? (unsigned)*r->at - '0' : UINT32_MAX;
    if (kind > FDATA_LAST_KIND || !end_field(r, r->at + 1))
        return refuse(r, "the kind of a symbol, from 0 to 5");
    return take_guessed_name(r, kind, *symbol = guess) ||
           take_guessed_name(r, kind, *symbol = second_guess) || take_new_name(r, kind, symbol);
}

static void add_pending(struct reader *r, uint32_t index, struct fdata_counts counts)
{
    struct fdata_entry *entry = &r->sum->entries.items[index];
    entry->pending.count = add_saturating(entry->pending.count, counts.count);
    entry->pending.mispredicted = add_saturating(entry->pending.mispredicted, counts.mispredicted);
    if (!entry->is_pending)
        VECTOR_PUSH(&r->touched, index);
    entry->is_pending = true;
    r->previous = index;
}

/* Goes on from `*index` to an entry with the key's source and, if `is_whole`, its target. */
static inline bool follow_chain(const struct fdata *sum, const struct fdata_key *key, bool is_whole,
                                uint32_t *index)
{
    for (unsigned step = 0; step < LINKS_TRIED && *index != NO_INDEX; step++) {
        const struct fdata_entry *entry = &sum->entries.items[*index];
        if (is_whole ? fdata_same_key(&entry->key, key)
                     : entry->key.from == key->from && entry->key.from_offset == key->from_offset)
            return true;
        *index = entry->follower;
    }
    *index = NO_INDEX;
    return false;
}

/* Finds or makes the entry, and links it after the previous one. */
static uint32_t look_up(struct reader *r, struct fdata_key key)
{
    size_t known = r->sum->entries.count;
    uint32_t index = fdata_intern_entry(r->sum, key);
    struct fdata_entry *entries = r->sum->entries.items;
    if (r->previous != NO_INDEX) {
        if (index == known)
            entries[index].follower = entries[r->previous].follower;
        entries[r->previous].follower = index;
    }
    return index;
}

static bool read_entry(struct reader *r)
{
    const struct fdata *sum = r->sum;
    const struct fdata_entry *entries = sum->entries.items;
    struct fdata_key key;
    uint32_t index = r->previous == NO_INDEX ? NO_INDEX : entries[r->previous].follower;
    if (!take_symbol(r, r->previous == NO_INDEX ? NO_INDEX : entries[r->previous].key.from,
                     index == NO_INDEX ? NO_INDEX : entries[index].key.from, &key.from) ||
        !take_offset(r, &key.from_offset))
        return false;
    uint32_t likely_target =
        follow_chain(sum, &key, false, &index) ? entries[index].key.to : NO_INDEX;
    bool is_memory = fdata_is_memory(sum, &key);
    key.to = key.from;
    key.to_offset = key.from_offset;
    if ((is_memory || !r->has_samples) &&
        !(take_symbol(r, likely_target, key.from, &key.to) && take_offset(r, &key.to_offset)))
        return false;
    struct fdata_counts counts = {0};
    if ((!is_memory && !r->has_samples && !take_count(r, &counts.mispredicted)) ||
        !take_count(r, &counts.count))
        return false;
    if (r->at < r->end)
        return refuse(r, "the end of the line");
    add_pending(r, follow_chain(sum, &key, true, &index) ? index : look_up(r, key), counts);
    return true;
}

static void start_line(struct reader *r, const struct lines *line)
{
    r->at = line->text;
    r->end = line->text + line->length;
    while (r->at < r->end && *r->at == ' ')
        r->at++;
}

static bool take_word(struct reader *r, const char *word)
{
    size_t length = strlen(word);
    return length <= (size_t)(r->end - r->at) && memcmp(r->at, word, length) == 0 &&
           end_field(r, r->at + length);
}

bool looks_like_fdata(const uint8_t *data, size_t size)
{
    enum { LOOKED_AT = 1 << 20 };
    struct lines line = lines_make(data, MINIMUM(size, LOOKED_AT));
    struct reader r = {0};
    if (!lines_next(&line))
        return false;
    start_line(&r, &line);
    return take_word(&r, BOLTED_HEADING) || take_word(&r, SAMPLES_HEADING) ||
           ((unsigned)*r.at - '0' <= FDATA_LAST_KIND && end_field(&r, r.at + 1) && r.at < r.end);
}

/* Leaves `line` at the heading's last line. The caller frees the event. */
static struct fdata_heading read_heading(struct lines *line, const char *path)
{
    struct fdata_heading heading = {.path = path};
    struct reader r = {0};
    for (struct lines next = *line; !heading.has_samples && lines_next(&next); *line = next) {
        start_line(&r, &next);
        if (take_word(&r, SAMPLES_HEADING))
            heading.has_samples = true;
        else if (!heading.is_bolted && take_word(&r, BOLTED_HEADING) && r.at == r.end)
            heading.is_bolted = true;
        else
            break;
    }
    size_t length = 0;
    while (heading.has_samples && r.at + length < r.end && length < NAME_LIMIT &&
           isgraph((unsigned char)r.at[length]))
        length++;
    heading.event = format_string("%.*s", (int)length, length ? r.at : "");
    return heading;
}

static bool report_line(const struct reader *r, const struct lines *line, const char *path,
                        struct error *err)
{
    enum { QUOTED_LIMIT = 40 };
    if (!line->ended)
        return FAIL(err, path, "collect or copy it again",
                    "line %zu is cut short: the file ends where %s should be", line->number,
                    r->expected);
    size_t length = MINIMUM((size_t)(r->end - r->at), QUOTED_LIMIT);
    return FAIL(err, path,
                r->has_samples ? "a sample is KIND NAME OFFSET COUNT"
                               : "a branch is KIND NAME OFFSET KIND NAME OFFSET MISPREDICTED COUNT",
                "line %zu: expected %s, %s%.*s%s", line->number, r->expected,
                length ? "not '" : "but the line ends", (int)length, r->at, length ? "'" : "");
}

static bool read_entries(struct reader *r, struct lines *line, const struct file *file,
                         size_t *unended_line, struct error *err)
{
    for (size_t released = 0; lines_next(line);) {
        start_line(r, line);
        if (!read_entry(r))
            return report_line(r, line, file->path, err);
        *unended_line = line->ended ? 0 : line->number;
        for (; file->size - line->rest_size - released >= RELEASE_STEP; released += RELEASE_STEP)
            file_release(file, released, RELEASE_STEP);
    }
    return true;
}

bool fdata_read(struct fdata *sum, const struct file *file, uint64_t weight, size_t *unended_line,
                struct error *err)
{
    struct lines line = lines_make(file->data, file->size);
    struct fdata_heading heading = read_heading(&line, file->path);
    struct reader r = {sum, heading.has_samples, .file_end = line.rest + line.rest_size,
                       .previous = NO_INDEX};
    *unended_line = 0;
    bool ok = read_entries(&r, &line, file, unended_line, err) &&
              (r.touched.count || heading.has_samples || heading.is_bolted ||
               FAIL(err, file->path, "check that the program that was to write it ran to its end",
                    "the file is empty"));
    for (size_t i = 0; i < r.touched.count; i++) {
        struct fdata_entry *entry = &sum->entries.items[r.touched.items[i]];
        if (ok)
            fdata_add_counts(sum, r.touched.items[i], entry->pending, weight);
        entry->pending = (struct fdata_counts){0};
        entry->is_pending = false;
    }
    if (ok)
        fdata_add_heading(sum, heading);
    free((char *)heading.event);
    VECTOR_FREE(&r.touched);
    return ok;
}
