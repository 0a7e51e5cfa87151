#include "base/file.h"
#include "base/lines.h"
#include "base/table.h"
#include "cli/compat/bolt.h"
#include "cli/console.h"
#include "elf/bolt_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <regex.h>

struct wanted_name {
    char *text;
    regex_t expression;
    bool has_expression, is_found;
};

struct selector {
    struct bolt_selection *selection;
    struct table names; /* by their hashes */
    VECTOR(struct wanted_name) wanted;
    u32_vector expressions; /* those of `wanted` that have one */
};

static bool add_name(struct selector *s, const char *text, size_t length, bool is_pattern,
                     struct error *err)
{
    for (; length > 0 && isblank((unsigned char)*text); length--)
        text++;
    while (length > 0 && isblank((unsigned char)text[length - 1]))
        length--;
    uint32_t index = (uint32_t)s->wanted.count;
    if (length == 0 || table_intern(&s->names, hash_bytes(text, length), index) != index)
        return true;
    VECTOR_PUSH(&s->wanted, (struct wanted_name){.text = format_string("%.*s", (int)length, text)});
    struct wanted_name *name = &VECTOR_LAST(&s->wanted);
    if (!is_pattern || !strpbrk(name->text, ".[\\()*+?{|^$"))
        return true;
    char *whole = format_string("^(%s)$", name->text);
    name->has_expression = regcomp(&name->expression, whole, REG_EXTENDED | REG_NOSUB) == 0;
    free(whole);
    VECTOR_PUSH(&s->expressions, index);
    return name->has_expression ||
           FAIL(err, NULL, "name functions by POSIX extended regular expressions",
                "'%s' is malformed", name->text);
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

static bool mark_found(const struct selector *s, uint32_t index)
{
    return index != NO_INDEX && (s->wanted.items[index].is_found = true);
}

static bool is_picked(const struct selector *s, const char *name)
{
    /* A local function also goes by its name without the number. */
    bool is_wanted = mark_found(s, table_find(&s->names, hash_bytes(name, strlen(name))));
    is_wanted |= mark_found(s, table_find(&s->names, hash_bytes(name, strcspn(name, "/"))));
    for (size_t i = 0; i < s->expressions.count; i++)
        if (regexec(&s->wanted.items[s->expressions.items[i]].expression, name, 0, NULL, 0) == 0)
            is_wanted |= mark_found(s, s->expressions.items[i]);
    return is_wanted;
}

static void warn_of_unmatched(const struct selector *s, const char *flag)
{
    enum { LISTED = 5 };
    struct buffer list = {0};
    size_t count = 0;
    for (size_t i = 0; i < s->wanted.count; i++)
        if (!s->wanted.items[i].is_found && count++ < LISTED)
            buffer_printf(&list, "%s'%.200s'", list.size ? ", " : "", s->wanted.items[i].text);
    if (count > LISTED)
        buffer_printf(&list, " and %zu more", count - LISTED);
    if (count > 0)
        print_warning("%s matches no function with %s", flag, (const char *)list.data);
    buffer_free(&list);
}

static void consider(void *selector, const char *name, const Elf64_Sym *symbol)
{
    const struct selector *s = selector;
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_size && is_picked(s, name))
        VECTOR_PUSH(&s->selection->addresses, format_string("0x%" PRIx64, symbol->st_value));
}

bool bolt_select(struct bolt_selection *selection, const char *flag, const char *binary,
                 bool *is_given, struct error *err)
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
    if (ok)
        warn_of_unmatched(&s, flag);
    for (size_t i = 0; i < s.wanted.count; i++) {
        if (s.wanted.items[i].has_expression)
            regfree(&s.wanted.items[i].expression);
        free(s.wanted.items[i].text);
    }
    VECTOR_FREE(&s.wanted);
    VECTOR_FREE(&s.expressions);
    table_free(&s.names);
    return ok;
}
