/* From a pattern to a path. All but %p is expanded once, so that a later chdir or a change to the
 * environment does not move the profile. */
#include "store.h"
#include "system.h"
#include "text.h"

enum { PID_DIGITS = 10, POOL_FILE_LIMIT = 1000000 };

static void add_host(struct text *stem)
{
    char names[6][65]; /* struct utsname */
    names[1][0] = '\0';
    SYSTEM_CALL(CALL_UNAME, names);
    text_string(stem, names[1]);
}

static void add_build_id(struct text *stem, const struct store_pattern *pattern)
{
    for (size_t i = 0; i < pattern->build_id_size; i++) {
        text_char(stem, "0123456789abcdef"[pattern->build_id[i] >> 4]);
        text_char(stem, "0123456789abcdef"[pattern->build_id[i] & 15]);
    }
}

/* If `text` is the rest of a %m or %Nm, returns its length and sets `*files` to N. */
static size_t match_pool_token(const char *text, uint32_t *files)
{
    size_t length = 0;
    for (*files = 0; text[length] >= '0' && text[length] <= '9'; length++)
        if (*files < POOL_FILE_LIMIT)
            *files = *files * 10 + (uint32_t)(text[length] - '0');
    return text[length] == 'm' ? length + 1 : 0;
}

/* Expands the token after a '%', and moves `*text` past it. Returns what is wrong, or NULL. */
static const char *add_token(struct store *store, struct text *stem, const char **text,
                             const struct store_pattern *pattern)
{
    uint32_t files;
    size_t length = match_pool_token(*text, &files);
    if (length) {
        if (store->pooled)
            return "the pattern has %m twice";
        store->pooled = true;
        text_decimal(stem, pattern->signature);
        text_char(stem, '_');
        text_decimal(stem, files ? system_process_id() % files : 0);
        *text += length;
        return NULL;
    }
    char letter = *(*text)++;
    switch (letter) {
    case 'p':
        if (store->pid_count == STORE_PID_LIMIT)
            return "the pattern has %p more than 8 times";
        store->pid_offsets[store->pid_count++] = (uint16_t)stem->length;
        return NULL;
    case 'h':
        add_host(stem);
        return NULL;
    case 't':
        if (!pattern->tmpdir || !*pattern->tmpdir)
            return "the pattern has %t, but TMPDIR is not set";
        text_string(stem, pattern->tmpdir);
        text_char(stem, '/');
        return NULL;
    case 'b':
        add_build_id(stem, pattern);
        return pattern->build_id_size ? NULL : "the pattern has %b, but the binary has no build id";
    case 'c': /* asks LLVM's runtime for a mapped profile */
        return NULL;
    case '%':
        text_string(stem, pattern->has_escapes ? "%" : "%%");
        return NULL;
    default:
        if ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z')
            store_warn(store, "the pattern has a token other than %p %h %t %b %m %Nm %c", 0,
                       "it is kept as text", NULL);
        text_char(stem, '%');
        --*text;
        return NULL;
    }
}

static bool is_absolute(const char *text, const char *tmpdir)
{
    if (text[0] == '%' && text[1] == 'c')
        text += 2;
    return text[0] == '/' || (text[0] == '%' && text[1] == 't' && tmpdir && tmpdir[0] == '/');
}

/* A folder that has been deleted has no name; the path then stays relative. */
static void add_folder(struct store *store, struct text *stem, const char *folder)
{
    if (!folder && SYSTEM_CALL(CALL_GETCWD, store->other, sizeof store->other) > 0)
        folder = store->other;
    if (folder && folder[0] == '/') {
        text_string(stem, folder);
        if (folder[1])
            text_char(stem, '/');
    }
}

/* Returns what is wrong, or NULL. */
static const char *expand(struct store *store, const char *text,
                          const struct store_pattern *pattern)
{
    struct text as_given = text_make(store->path, sizeof store->path); /* for warnings */
    text_string(&as_given, text);

    struct text stem = text_make(store->stem, sizeof store->stem - STORE_PID_LIMIT * PID_DIGITS);
    store->pid_count = 0;
    store->pooled = false;
    if (!is_absolute(text, pattern->tmpdir))
        add_folder(store, &stem, pattern->folder);
    while (*text) {
        const char *problem = NULL;
        if (*text++ == '%' && !pattern->literal)
            problem = add_token(store, &stem, &text, pattern);
        else
            text_char(&stem, text[-1]);
        if (problem)
            return problem;
    }
    if (stem.overflowed)
        return "the name is too long";
    store_renew_path(store);
    size_t length = 0;
    while (store->path[length])
        length++;
    return length == 0 || store->path[length - 1] == '/' ? "the pattern names no file" : NULL;
}

bool store_set_pattern(struct store *store, const struct store_pattern *pattern)
{
    const char *problem = "there is no name for the profile";
    if (pattern->text && *pattern->text) {
        problem = expand(store, pattern->text, pattern);
        if (problem && pattern->fallback)
            store_warn(store, problem, 0, "the profile goes to ", pattern->fallback);
    }
    if (problem && pattern->fallback)
        problem = expand(store, pattern->fallback, pattern);
    if (problem)
        store_warn(store, problem, 0, "no profile is written", NULL);
    return !problem;
}

void store_set_path_of(struct store *store, uint32_t process_id)
{
    struct text path = text_make(store->path, sizeof store->path);
    unsigned pids = 0;
    for (size_t i = 0;; i++) {
        for (; pids < store->pid_count && store->pid_offsets[pids] == i; pids++)
            text_decimal(&path, process_id);
        if (!store->stem[i])
            return;
        text_char(&path, store->stem[i]);
    }
}

void store_renew_path(struct store *store)
{
    store_set_path_of(store, store->pid_count ? system_process_id() : 0);
}
