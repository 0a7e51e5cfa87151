#include "cli/compat/response_files.h"

#include "base/file.h"
#include "base/lines.h"
#include "cli/console.h"

#include <ctype.h>

enum { NESTING_LIMIT = 8, FILE_LIMIT = 1 << 16 };

static string_vector words;
static size_t files_read;

static bool add_word(char *word, unsigned depth, struct error *err);

/* Takes a word from the start of `*text`. */
static char *take_word(const char **text, const char *end)
{
    struct buffer word = {0};
    const char *at = *text;
    for (char quote = 0; at < end && (quote || !isspace((unsigned char)*at)); at++) {
        if (*at == '\\' && at + 1 < end)
            buffer_u8(&word, (uint8_t)(*++at));
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
        else
            buffer_u8(&word, (uint8_t)*at);
    }
    buffer_u8(&word, 0);
    *text = at;
    return (char *)word.data;
}

static bool add_file(const char *path, unsigned depth, struct error *err)
{
    struct file file;
    if (depth >= NESTING_LIMIT || ++files_read > FILE_LIMIT)
        return FAIL(err, path, "check that it does not name itself",
                    "response files nest more than %d deep, or number more than %d", NESTING_LIMIT,
                    FILE_LIMIT);
    if (!file_open(&file, path, err))
        return false;
    bool ok = true;
    const char *end = (const char *)file.data + file.size;
    for (const char *at = lines_make(file.data, file.size).rest; ok && at < end;) {
        if (isspace((unsigned char)*at))
            at++;
        else
            ok = add_word(take_word(&at, end), depth + 1, err);
    }
    file_close(&file);
    return ok;
}

/* Takes ownership of `word`. @NAME is kept as an ordinary word if there is no such file. */
static bool add_word(char *word, unsigned depth, struct error *err)
{
    if (word[0] != '@' || !is_regular_file(word + 1)) {
        VECTOR_PUSH(&words, word);
        return true;
    }
    bool ok = add_file(word + 1, depth, err);
    free(word);
    return ok;
}

void expand_response_files(int *argc, char ***argv)
{
    struct error err;
    for (int i = 0; i < *argc; i++)
        if (!add_word(copy_string((*argv)[i]), 0, &err))
            exit(print_error(&err));
    *argc = (int)words.count;
    VECTOR_PUSH(&words, NULL);
    *argv = words.items;
}
