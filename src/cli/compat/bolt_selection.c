#include "base/file.h"
#include "base/lines.h"
#include "base/table.h"
#include "cli/compat/bolt.h"
#include "elf/bolt_names.h"

#include <inttypes.h>
#include <regex.h>

struct selector {
    struct bolt_selection *selection;
    struct table names; /* by their hashes */
    VECTOR(regex_t) expressions;
};

static bool add_name(struct selector *s, const char *text, size_t length, bool is_pattern,
                     struct error *err)
{
    char *whole = format_string("^(%.*s)$", (int)length, text);
    regex_t expression;
    bool ok = true;
    table_intern(&s->names, hash_bytes(text, length), 0);
    if (is_pattern && strcspn(whole + 2, ".[\\()*+?{|^$") < length) {
        ok = regcomp(&expression, whole, REG_EXTENDED | REG_NOSUB) == 0 ||
             FAIL(err, NULL, "name functions by POSIX extended regular expressions",
                  "'%.*s' is malformed", (int)length, text);
        if (ok)
            VECTOR_PUSH(&s->expressions, expression);
    }
    free(whole);
    return ok;
}

static bool add_names(struct selector *s, const argument_vector *lists,
                      const argument_vector *files, bool are_patterns, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; i < lists->count; i++) {
        for (const char *at = lists->items[i]; ok && *at; at += *at == ',') {
            size_t length = strcspn(at, ",");
            ok = add_name(s, at, length, are_patterns, err);
            at += length;
        }
    }
    for (size_t i = 0; ok && i < files->count; i++) {
        struct file file;
        ok = file_open(&file, files->items[i], err);
        for (struct lines line = lines_make(file.data, file.size); ok && lines_next(&line);)
            ok = add_name(s, line.text, line.length, are_patterns, err);
        file_close(&file);
    }
    return ok;
}

static bool is_picked(const struct selector *s, const char *name)
{
    /* A local function also goes by its name without the number. */
    if (table_find(&s->names, hash_bytes(name, strlen(name))) != NO_INDEX ||
        table_find(&s->names, hash_bytes(name, strcspn(name, "/"))) != NO_INDEX)
        return true;
    for (size_t i = 0; i < s->expressions.count; i++)
        if (regexec(&s->expressions.items[i], name, 0, NULL, 0) == 0)
            return true;
    return false;
}

static void consider(void *selector, const char *name, const Elf64_Sym *symbol)
{
    const struct selector *s = selector;
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_size && is_picked(s, name))
        VECTOR_PUSH(&s->selection->addresses, format_string("0x%" PRIx64, symbol->st_value));
}

bool bolt_select(struct bolt_selection *selection, const char *binary, bool *is_given,
                 struct error *err)
{
    struct selector s = {.selection = selection};
    struct file file = {0};
    struct image image;
    bool ok = add_names(&s, &selection->patterns, &selection->pattern_files, true, err) &&
              add_names(&s, &selection->plain_names, &selection->plain_name_files, false, err);
    *is_given = s.names.count > 0;
    if (ok && *is_given &&
        (ok = file_open(&file, binary, err) &&
              image_parse(&image, binary, file.data, file.size, err)))
        visit_bolt_names(&image, consider, &s);
    file_close(&file);
    for (size_t i = 0; i < s.expressions.count; i++)
        regfree(&s.expressions.items[i]);
    VECTOR_FREE(&s.expressions);
    table_free(&s.names);
    return ok;
}
