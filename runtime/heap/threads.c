/* A thread's name is read at its first allocation. Later changes are seen by wrapping the calls
 * that make them, so the file has the name after a kill too. */
#include "threads.h"

#include "allocator.h"
#include "tables.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>

/* Each record has contexts of its own, so a server that starts a thread for each request needs a
 * limit. Later threads share a record by name, and past the second limit the unknown one. */
enum { OWN_RECORD_LIMIT = 512, RECORD_LIMIT = 1024 };

THREAD_LOCAL struct thread own_thread;

static struct recorded_thread *thread_at(uint32_t index)
{
    return table_item(EXTENT_THREADS, index);
}

/* glibc derives the clock's id from the thread's, without a system call. */
static uint32_t id_of(pthread_t thread)
{
    enum { CLOCK_KIND_BITS = 3 };
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) == 0 ? (uint32_t)~clock >> CLOCK_KIND_BITS : 0;
}

/* A seccomp filter may kill the process for a prctl that the program itself never makes. */
static bool may_have_filter;

void thread_read_name(char *name)
{
    if (!may_have_filter)
        SYSTEM_CALL(CALL_PRCTL, PR_GET_NAME, name);
}

static uint32_t find_or_add(struct recorded_thread thread)
{
    uint32_t count = process->record->counts[EXTENT_THREADS];
    if (count > OWN_RECORD_LIMIT)
        thread.id = 0;
    for (uint32_t i = OWN_RECORD_LIMIT + 1; i < count; i++)
        if (strcmp(thread_at(i)->name, thread.name) == 0)
            return i;
    struct recorded_thread *added = count < RECORD_LIMIT ? table_next_item(EXTENT_THREADS) : NULL;
    if (!added)
        return 0;
    *added = thread;
    return table_add_item(EXTENT_THREADS);
}

void thread_register(void)
{
    /* The first thread to allocate after a raw fork has its parent's id in glibc's records. */
    struct recorded_thread thread = {.id = __libc_single_threaded ? process->record->id
                                                                  : id_of(pthread_self())};
    thread_read_name(thread.name);
    spin_lock(&process->lock);
    own_thread = (struct thread){process->record, find_or_add(thread), process->thread_count++};
    spin_unlock(&process->lock);
}

static void copy_name(char *to, const char *from)
{
    size_t length = strnlen(from, THREAD_NAME_SIZE - 1);
    for (size_t i = 0; i < THREAD_NAME_SIZE; i++)
        to[i] = i < length ? from[i] : '\0';
}

/* Takes no lock, as a signal handler may rename its thread. */
static void rename_thread(pthread_t thread, const char *name)
{
    if (!process_is_recording())
        return;
    uint32_t id = id_of(thread);
    if (id == process->record->id)
        copy_name(process->record->name, name);
    if (pthread_equal(thread, pthread_self()) && own_thread.index > OWN_RECORD_LIMIT)
        own_thread.process = NULL;
    uint32_t index = __atomic_load_n(&process->record->counts[EXTENT_THREADS], __ATOMIC_ACQUIRE);
    while (--index > 0 && thread_at(index)->id != id)
        continue;
    if (index && id)
        copy_name(thread_at(index)->name, name);
}

EXPORTED int pthread_setname_np(pthread_t thread, const char *name)
{
    int error = NEXT_DEFINITION(pthread_setname_np)(thread, name);
    if (!error)
        rename_thread(thread, name);
    return error;
}

EXPORTED int prctl(int option, ...)
{
    unsigned long words[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < 4; i++)
        words[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    may_have_filter |= option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS;
    int result = NEXT_DEFINITION(prctl)(option, words[0], words[1], words[2], words[3]);
    if (result == 0 && option == PR_SET_NAME)
        rename_thread(pthread_self(), (const char *)words[0]);
    return result;
}
