/* The calls that start another program. That program may be static, setuid or given an environment
 * without this library. Each start is counted in the file's header, and counted off again when the
 * library is loaded, so what remains is the number of programs that were not profiled. */
#include "allocator.h"
#include "file.h"
#include "process.h"

#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FOR_EACH_WRAPPED(X) \
    X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)

#define DECLARE(name) __typeof__(name) *name;
static struct {
    FOR_EACH_WRAPPED(DECLARE)
} next;

/* At start-up, as the child of a vfork must not call dlsym. */
__attribute__((constructor)) static void find_wrapped(void)
{
#define FIND(name) next.name = find_symbol(RTLD_NEXT, #name);
    if (!next.popen) {
        FOR_EACH_WRAPPED(FIND)
    }
}

static void expect_program(void)
{
    find_wrapped();
    file_count_awaited_program(1);
}

/* The child of a vfork sees its parent's record. */
static void set_exec_flag(bool is_set)
{
    if (!process_is_recording() || process->record->id != system_process_id())
        return;
    if (is_set)
        __atomic_fetch_or(&process->record->flags, PROCESS_CALLED_EXEC, __ATOMIC_RELAXED);
    else
        __atomic_fetch_and(&process->record->flags, ~(uint32_t)PROCESS_CALLED_EXEC,
                           __ATOMIC_RELAXED);
}

static void before_exec(void)
{
    expect_program();
    set_exec_flag(true);
}

static int after_failed_exec(int result)
{
    set_exec_flag(false);
    file_count_awaited_program(-1);
    return result;
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    before_exec();
    return after_failed_exec(next.execve(path, argv, envp));
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    before_exec();
    return after_failed_exec(next.execvpe(file, argv, envp));
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    before_exec();
    return after_failed_exec(next.fexecve(fd, argv, envp));
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

/* Calls `exec` with the arguments that follow `first`, and then the environment if they have one.
 */
static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **words = alloca((count + 1) * sizeof *words);
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return exec(path, words, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_FORM(name, first_parameter, exec, has_environment)             \
    EXPORTED int name(const char *first_parameter, const char *arg, ...)           \
    {                                                                              \
        va_list rest;                                                              \
        va_start(rest, arg);                                                       \
        int result = exec_list(exec, first_parameter, arg, rest, has_environment); \
        va_end(rest);                                                              \
        return result;                                                             \
    }
DEFINE_LIST_FORM(execl, path, execve, false)
DEFINE_LIST_FORM(execle, path, execve, true)
DEFINE_LIST_FORM(execlp, file, execvpe, false)

#define DEFINE_SPAWN(name, first_parameter)                                                   \
    EXPORTED int name(pid_t *pid, const char *first_parameter,                                \
                      const posix_spawn_file_actions_t *file_actions,                         \
                      const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) \
    {                                                                                         \
        expect_program();                                                                     \
        int error = next.name(pid, first_parameter, file_actions, attrp, argv, envp);         \
        if (error)                                                                            \
            file_count_awaited_program(-1);                                                   \
        return error;                                                                         \
    }
DEFINE_SPAWN(posix_spawn, path)
DEFINE_SPAWN(posix_spawnp, file)

EXPORTED int system(const char *command)
{
    expect_program();
    return next.system(command);
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
    expect_program();
    FILE *stream = next.popen(command, modes);
    if (!stream)
        file_count_awaited_program(-1);
    return stream;
}
