#include "report/names.h"

#include "base/memory.h"
#include "base/text.h"

/* Replaces what is between each outermost pair of brackets with "...". Operators keep theirs. */
static char *without_bracketed(const char *name, char open, char close)
{
    struct buffer out = {0};
    size_t nesting = 0;
    for (const char *at = name; *at;) {
        size_t length = strncmp(at, "operator", 8) == 0                 ? 8 + strspn(at + 8, "<>=-")
                        : strncmp(at, "(anonymous namespace)", 21) == 0 ? 21
                        : strncmp(at, "->", 2) == 0 || strncmp(at, "()", 2) == 0 ? 2
                                                                                 : 1;
        bool opens = length == 1 && *at == open;
        nesting -= length == 1 && *at == close && nesting > 0;
        if (nesting == 0) {
            buffer_bytes(&out, at, length);
            buffer_text(&out, opens ? "..." : "");
        }
        nesting += opens;
        at += length;
    }
    buffer_u8(&out, 0);
    return (char *)out.data;
}

/* Templates make names of thousands of characters. */
char *brief_name(const char *symbol)
{
    enum { LONG_NAME = 80 };
    char *name = demangle(symbol);
    for (const char *brackets = "<>()"; *brackets && strlen(name) > LONG_NAME; brackets += 2) {
        char *shorter = without_bracketed(name, brackets[0], brackets[1]);
        free(name);
        name = shorter;
    }
    return name;
}

bool is_standard_library_file(const char *file)
{
    static const char *const PLACES[] = {"/include/c++/",  "libstdc++.so",  "libc++.so",
                                         "library/alloc/", "library/core/", "library/std/"};
    for (size_t i = 0; file && i < COUNT_OF(PLACES); i++)
        if (strstr(file, PLACES[i]))
            return true;
    return false;
}
