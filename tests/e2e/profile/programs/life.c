/* Does what its arguments say, one after another. A number calls work() that often, and work() calls
 * one() or two() through a pointer, in turn. "(" forks: the child runs up to the matching ")", and
 * the parent waits for it and goes on from there. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Weak, as programs that are also built without instrumentation declare them. */
#define WEAK __attribute__((weak))
WEAK void __llvm_profile_set_filename(const char *);
WEAK int __llvm_profile_set_file_object(FILE *, int);
WEAK const char *__llvm_profile_get_filename(void);
WEAK void __llvm_profile_initialize_file(void);
WEAK void __llvm_profile_reset_counters(void);
WEAK int __llvm_profile_dump(void);
WEAK int __llvm_profile_write_file(void);
WEAK uint64_t __llvm_profile_get_size_for_buffer(void);
WEAK int __llvm_profile_write_buffer(char *);
WEAK int __llvm_profile_merge_from_buffer(const char *, uint64_t);
WEAK int __llvm_profile_check_compatibility(const char *, uint64_t);

#define KEPT __attribute__((noinline))
static volatile int sink;

KEPT void one(void) { sink = 1; }
KEPT void two(void) { sink = 2; }
void (*volatile targets[])(void) = {one, two};
KEPT void work(long turn) { targets[turn % 2](); }

KEPT void early(void) { sink = 3; }
KEPT void late(void) { sink = 4; }
__attribute__((constructor(101))) static void before(void) { early(); }
__attribute__((destructor(101))) static void after(void) { late(); }

static void work_times(long count)
{
    for (long i = 0; i < count; i++)
        work(i);
}

/* Children that are all alive at once, each a fresh copy of the program if `self` is set. */
static void crowd(int children, char *self)
{
    int ready[2], release[2];
    char byte = 0;
    assert(pipe(ready) == 0 && pipe(release) == 0);
    for (int i = 0; i < children; i++) {
        if (fork() != 0)
            continue;
        close(release[1]);
        dup2(release[0], 0);
        dup2(ready[1], 1);
        if (self)
            execl(self, self, "pause", "1000", NULL);
        assert(write(1, &byte, 1) == 1 && read(0, &byte, 1) == 0);
        work_times(1000);
        exit(0);
    }
    close(ready[1]);
    for (int i = 0; i < children; i++)
        assert(read(ready[0], &byte, 1) == 1);
    close(release[1]);
    for (int status; wait(&status) > 0;)
        assert(status == 0);
}

static volatile int stop;

static void *spin(void *unused)
{
    while (!stop)
        __llvm_profile_get_size_for_buffer(); /* takes the runtime's lock */
    return unused;
}

static void *work_in_thread(void *count)
{
    work_times((long)count);
    return NULL;
}

static void save_buffer(const char *path)
{
    uint64_t size = __llvm_profile_get_size_for_buffer();
    char *buffer = malloc(size + 1);
    assert(__llvm_profile_write_buffer(buffer + 1) == 0);
    FILE *file = fopen(path, "w");
    assert(fwrite(buffer + 1, size, 1, file) == 1 && fclose(file) == 0);
}

static void load_buffer(const char *path)
{
    static char buffer[1 << 21];
    size_t size = fread(buffer, 1, sizeof buffer, fopen(path, "r"));
    assert(__llvm_profile_check_compatibility(buffer, 300) != 0);
    if (__llvm_profile_merge_from_buffer(buffer, size) != 0)
        puts("refused");
}

static void on_signal(int signal)
{
    _exit(__llvm_profile_dump());
}

int main(int argc, char **argv)
{
    assert(errno == 0);
    pthread_t threads[8];
    int thread_count = 0;
    void *library = NULL;
    for (char **at = argv + 1; *at; at++) {
#define ON(word) else if (strcmp(*at, word) == 0)
        char byte = 0;
        if (**at >= '0' && **at <= '9') work_times(atol(*at));
        ON("kill") kill(getpid(), SIGKILL);
        ON("abort") abort();
        ON("_exit") _exit(0);
        ON("exec") execvp(at[1], at + 1);
        ON(")") exit(0);
        ON("(") {
            if (fork() == 0)
                continue;
            wait(NULL);
            for (int depth = 1; depth;)
                at++, depth += (**at == '(') - (**at == ')');
        }
        ON("crowd") crowd(atoi(*++at), NULL);
        ON("exec-crowd") crowd(atoi(*++at), argv[0]);
        ON("pause") assert(write(1, "\n", 1) == 1 && read(0, &byte, 1) >= 0);
        ON("chdir") assert(chdir(*++at) == 0);
        ON("descriptor") printf("%d\n", dup(0));
        ON("spin") pthread_create(&threads[thread_count++], NULL, spin, NULL);
        ON("thread") pthread_create(&threads[thread_count++], NULL, work_in_thread, (void *)atol(*++at));
        ON("join") for (stop = 1; thread_count;) pthread_join(threads[--thread_count], NULL);
#ifndef STATIC
        ON("dlopen") assert((library = dlopen(*++at, RTLD_NOW)));
        ON("plugin") ((void (*)(int))dlsym(library, "plugin"))(atoi(*++at));
        ON("dlclose") assert(dlclose(library) == 0);
#endif
        ON("name") __llvm_profile_set_filename(*++at);
        ON("setenv") setenv("LLVM_PROFILE_FILE", *++at, 1), __llvm_profile_initialize_file();
        ON("print-name") puts(__llvm_profile_get_filename());
        ON("object") assert(__llvm_profile_set_file_object(fopen(*++at, "a+"), 1) == 0);
        ON("stdout") assert(__llvm_profile_set_file_object(stdout, 0) == 0);
        ON("reset") __llvm_profile_reset_counters();
        ON("dump") assert(__llvm_profile_dump() == 0);
        ON("signal") signal(SIGTERM, on_signal), raise(SIGTERM);
        ON("write") assert(__llvm_profile_write_file() == 0);
        ON("save") save_buffer(*++at);
        ON("load") load_buffer(*++at);
        else assert(!"a known word");
    }
    return 0;
}
