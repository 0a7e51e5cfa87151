/* Tells a user of plain `hone tune` when --allocator is likely to pay. */
#include "tune/steps.h"

#include "elf/image.h"

enum { SAMPLES_FOR_A_HINT = 40 };
static const double MUCH_MALLOC_PERCENT = 8, MUCH_KERNEL_PERCENT = 10;
/* A page fault takes a microsecond or two, so these are about a twentieth of the time. */
static const double MANY_FAULTS_A_SECOND = 40000;

struct file_span {
    uint64_t start, end;
};

static bool is_allocator_entry(const char *name)
{
    static const char *const NAMES[] = {"malloc", "free", "realloc", "calloc", "posix_memalign"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return false;
}

/* glibc's allocator is one object file, whose inner functions have no dynamic symbols. They come
 * before its entries, and after the last function that another object exports. */
static struct file_span find_allocator_code(const struct image *libc)
{
    const struct symbol_table *table = &libc->dynsym;
    uint64_t first = UINT64_MAX, start = 0, end = 0;
    for (const Elf64_Sym *s = table->symbols; s < table->symbols + table->count; s++) {
        if (symbol_is_in_code(libc, s) && is_allocator_entry(symbol_name(table, s))) {
            first = MINIMUM(first, s->st_value);
            end = MAXIMUM(end, s->st_value + s->st_size);
        }
    }
    for (const Elf64_Sym *s = table->symbols; s < table->symbols + table->count; s++)
        if (symbol_is_in_code(libc, s) && s->st_value < first)
            start = MAXIMUM(start, s->st_value + s->st_size);
    const Elf64_Phdr *segment = image_segment_at(libc, first);
    uint64_t bias = segment ? segment->p_vaddr - segment->p_offset : 0;
    return segment ? (struct file_span){start - bias, end - bias} : (struct file_span){0};
}

static double seconds_in_malloc(const struct time_share *libc)
{
    struct file file = {0};
    struct image image;
    struct error unread;
    struct file_span span = {0};
    if (file_open(&file, libc->name, &unread) &&
        image_parse(&image, libc->name, file.data, file.size, &unread))
        span = find_allocator_code(&image);
    file_close(&file);
    size_t count = 0;
    for (size_t i = 0; i < libc->offsets.count; i++)
        count += libc->offsets.items[i] >= span.start && libc->offsets.items[i] < span.end;
    return count ? libc->seconds * (double)count / (double)libc->offsets.count : 0;
}

void hint_at_allocator(const struct tuning *t, const struct pc_sampler *sampler)
{
    if (t->request->tries_allocators || sampler->sample_count < SAMPLES_FOR_A_HINT)
        return;
    double seconds = sampler->user_seconds + sampler->system_seconds, in_malloc = 0;
    for (size_t i = 0; i < sampler->shares.count; i++) {
        const struct time_share *share = &sampler->shares.items[i];
        if (share->kind == CODE_FILE && strcmp(basename(share->name), "libc.so.6") == 0)
            in_malloc += seconds_in_malloc(share);
    }
    double malloc_percent = 100 * in_malloc / seconds;
    double kernel_percent = 100 * sampler->system_seconds / seconds;
    if (malloc_percent >= MUCH_MALLOC_PERCENT)
        tell_note(
            t->listener,
            "about %.0f%% of the CPU time is in malloc and free; --allocator tries faster ones",
            malloc_percent);
    else if (kernel_percent >= MUCH_KERNEL_PERCENT &&
             (double)sampler->page_faults >= MANY_FAULTS_A_SECOND * seconds)
        tell_note(t->listener,
                  "%.0f%% of the CPU time is in the kernel, which takes %.0f page faults a second; "
                  "--allocator tries huge pages for the heap",
                  kernel_percent, (double)sampler->page_faults / seconds);
}
