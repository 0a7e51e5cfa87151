#include "profile/llvm/load.h"

#include "profile/heap/load.h"
#include "profile/llvm/indexed.h"
#include "profile/llvm/text.h"

enum llvm_format llvm_format_of(const uint8_t *data, size_t size)
{
    return llvm_is_raw(data, size)                        ? LLVM_RAW
           : llvm_is_indexed(data, size)                  ? LLVM_INDEXED
           : size > 0 && llvm_looks_like_text(data, size) ? LLVM_TEXT
                                                          : LLVM_NO_FORMAT;
}

/* A sample profile in text starts with NAME:TOTAL:HEAD. */
static bool looks_like_samples(const struct file *file)
{
    const uint8_t *end = memchr(file->data, '\n', file->size);
    size_t at = end ? (size_t)(end - file->data) : 0;
    at -= at > 0 && file->data[at - 1] == '\r';
    for (int numbers = 0; numbers < 2; numbers++) {
        size_t stop = at;
        while (at > 0 && file->data[at - 1] >= '0' && file->data[at - 1] <= '9')
            at--;
        if (at == stop || at == 0 || file->data[--at] != ':')
            return false;
    }
    return true;
}

static bool starts_with(const struct file *file, const char *magic)
{
    return file->size >= strlen(magic) && memcmp(file->data, magic, strlen(magic)) == 0;
}

const char *llvm_unsupported_format(const struct file *file)
{
    /* The binary sample formats start with "SPROF42" and a byte, as one ULEB128 number. */
    struct cursor in = cursor_make(file->data, file->size);
    if (cursor_uleb(&in) >> 8 == 0x5350524f463432 || starts_with(file, "adcg*704") ||
        (file->size && looks_like_samples(file)))
        return "a sample profile";
    if (starts_with(file, "CTXP"))
        return "a contextual profile";
    if (starts_with(file, "adcg") || starts_with(file, "oncg"))
        return "a gcov file";
    return starts_with(file, "---") ? "a profile in YAML" : NULL;
}

bool llvm_read(const struct file *file, struct llvm_correlator *correlator,
               struct llvm_profile *profile, struct error *err)
{
    switch (llvm_format_of(file->data, file->size)) {
    case LLVM_RAW:
        return llvm_read_raw(file, correlator, profile, err);
    case LLVM_INDEXED:
        return llvm_read_indexed(file, profile, err);
    case LLVM_TEXT:
        return llvm_read_text(file, profile, err);
    case LLVM_NO_FORMAT:
        break;
    }
    if (file->size == 0)
        return FAIL(err, file->path, "check that the program that was to write it ran",
                    "the file is empty");
    if (heap_is_capture(file->data, file->size))
        return FAIL(err, file->path, "look at it with `hone show`, or `show --memory`",
                    "it is a heap profile, and has no counters");
    const char *format = llvm_unsupported_format(file);
    if (format)
        return FAIL(err, file->path, "use LLVM's own tools for it",
                    "it is %s, which hone does not read", format);
    return FAIL(err, file->path, "name a raw, indexed or text profile",
                "at offset 0: there is no magic number or text of an instrumentation profile");
}
