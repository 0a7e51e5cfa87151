/* The public functions: their arguments, the lock, and fork. */
#include "jit/gdb_list.h"
#include "jit/object.h"

#include <errno.h>
#include <pthread.h>

struct hone_jit {
    struct writer writer;
    struct fallible_buffer gdb_histories;
    uint64_t flags;
    hone_jit *next;
};

extern const struct gdb_descriptor __jit_debug_descriptor
    __attribute__((weak, visibility("default")));

/* One lock for all handles, so that fork finds each of them between two calls. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hone_jit *handles;

struct caller_state {
    int cancellation, saved_errno;
};

static struct caller_state enter(void)
{
    struct caller_state state = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancellation);
    pthread_mutex_lock(&lock);
    return state;
}

static int leave(struct caller_state state, int failure)
{
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(state.cancellation, NULL);
    errno = state.saved_errno;
    return failure;
}

static struct caller_state forking;

static void before_fork(void)
{
    struct caller_state state = enter();
    forking = state;
}

static void in_parent(void)
{
    forking.saved_errno = errno;
    leave(forking, 0);
}

/* There is nobody to tell of a failure. The child's next call tries again, and reports it. */
static void in_child(void)
{
    for (hone_jit *jit = handles; jit; jit = jit->next)
        if (!(jit->flags & HONE_JIT_LAZY_FORK))
            dump_follow_fork(&jit->writer.dump);
    leave(forking, 0);
}

static int watch_failure;

static void watch_forks(void)
{
    watch_failure = pthread_atfork(before_fork, in_parent, in_child);
}

/* Takes a structure from an earlier or a later release, unless it uses a field that we lack. */
static bool copy_sized(void *ours, size_t our_size, const void *theirs)
{
    size_t their_size = *(const size_t *)theirs;
    if (their_size < sizeof their_size || their_size > 4096)
        return false;
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    for (size_t i = our_size; i < their_size; i++)
        if (((const uint8_t *)theirs)[i])
            return false;
    return true;
}

int hone_jit_open(const hone_jit_options *options, hone_jit **jit)
{
    if (!jit)
        return EINVAL;
    *jit = NULL;
    hone_jit_options known = {0};
    if ((options && !copy_sized(&known, sizeof known, options)) ||
        (known.flags & ~(uint64_t)(HONE_JIT_PERF_MAP | HONE_JIT_LAZY_FORK)))
        return EINVAL;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    hone_jit *made = watch_failure ? NULL : calloc(1, sizeof *made);
    if (!made)
        return ENOMEM;

    struct caller_state state = enter();
    int failure = dump_create(&made->writer.dump, known.folder, known.flags & HONE_JIT_PERF_MAP);
    if (failure) {
        free(made);
    } else {
        made->flags = known.flags;
        made->next = handles;
        handles = *jit = made;
    }
    return leave(state, failure);
}

void hone_jit_close(hone_jit *jit)
{
    if (!jit)
        return;
    struct caller_state state = enter();
    hone_jit **link = &handles;
    while (*link != jit)
        link = &(*link)->next;
    *link = jit->next;
    writer_close(&jit->writer);
    for (size_t i = 0; i < FALLIBLE_COUNT(&jit->gdb_histories, struct gdb_history); i++)
        gdb_history_free(&FALLIBLE_ITEMS(&jit->gdb_histories, struct gdb_history)[i]);
    fallible_free(&jit->gdb_histories);
    free(jit);
    leave(state, 0);
}

const char *hone_jit_path(const hone_jit *jit)
{
    return jit ? jit->writer.dump.file.path : "";
}

static bool is_valid(const hone_jit_code *code)
{
    if (!code->name || !code->name[0] || !code->address || code->code_size == 0 ||
        code->code_size >= CODE_SIZE_LIMIT || (code->line_count > 0 && !code->lines) ||
        (code->eh_frame_size > 0 && !code->eh_frame))
        return false;
    for (size_t i = 0; i < code->line_count; i++)
        if (!code->lines[i].file || code->lines[i].offset > code->code_size ||
            (i > 0 && code->lines[i].offset < code->lines[i - 1].offset))
            return false;
    return true;
}

static int announce_code(struct writer *writer, const hone_jit_code *code)
{
    struct fallible_buffer frames = {0};
    bool parsed =
        unwind_parse(code->eh_frame, code->eh_frame_size, (uintptr_t)code->eh_frame, &frames);
    int failure = !parsed ? EINVAL : frames.failed ? ENOMEM : dump_follow_fork(&writer->dump);
    if (!failure) {
        struct function_rules rules =
            unwind_select(&frames, (uintptr_t)code->address, code->code_size);
        writer_add(writer, code, &rules);
        failure = writer_commit(writer);
    }
    fallible_free(&frames);
    return failure;
}

int hone_jit_announce(hone_jit *jit, const hone_jit_code *code)
{
    hone_jit_code known = {0};
    if (!jit || !code || !copy_sized(&known, sizeof known, code) || !is_valid(&known))
        return EINVAL;
    struct caller_state state = enter();
    return leave(state, announce_code(&jit->writer, &known));
}

int hone_jit_move(hone_jit *jit, const void *from, const void *to)
{
    if (!jit || !from || !to)
        return EINVAL;
    struct caller_state state = enter();
    int failure = dump_follow_fork(&jit->writer.dump);
    if (!failure)
        failure = writer_move(&jit->writer, (uintptr_t)from, (uintptr_t)to);
    return leave(state, failure);
}

static int announce_image(void *writer, const void *image, size_t size)
{
    struct object object;
    int failure = object_read(&object, image, size);
    if (!failure) {
        object_announce(&object, writer);
        failure = writer_commit(writer);
    }
    object_free(&object);
    return failure;
}

int hone_jit_announce_object(hone_jit *jit, const void *image, size_t size)
{
    if (!jit || !image)
        return EINVAL;
    struct caller_state state = enter();
    int failure = dump_follow_fork(&jit->writer.dump);
    return leave(state, failure ? failure : announce_image(&jit->writer, image, size));
}

static struct gdb_history *history_of(hone_jit *jit, const struct gdb_descriptor *descriptor)
{
    struct fallible_buffer *histories = &jit->gdb_histories;
    for (size_t i = 0; i < FALLIBLE_COUNT(histories, struct gdb_history); i++)
        if (FALLIBLE_ITEMS(histories, struct gdb_history)[i].descriptor == descriptor)
            return &FALLIBLE_ITEMS(histories, struct gdb_history)[i];
    histories->failed = false;
    struct gdb_history *added = fallible_extend(histories, sizeof *added);
    if (added)
        *added = (struct gdb_history){.descriptor = descriptor};
    return added;
}

int hone_jit_announce_gdb_objects(hone_jit *jit, const void *descriptor)
{
    const struct gdb_descriptor *list = descriptor ? descriptor : &__jit_debug_descriptor;
    if (!list)
        return ENOENT;
    if (!jit || list->version != 1)
        return EINVAL;
    struct caller_state state = enter();
    struct gdb_history *history = history_of(jit, list);
    int failure = history ? dump_follow_fork(&jit->writer.dump) : ENOMEM;
    if (!failure)
        failure = gdb_visit_new_objects(history, announce_image, &jit->writer);
    return leave(state, failure);
}
