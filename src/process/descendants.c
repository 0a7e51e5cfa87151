#include "process/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

bool read_process_file(pid_t id, const char *name, char *text, size_t size)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[MAXIMUM(length, 0)] = '\0';
    return length > 0;
}

struct task_status {
    char state;   /* 0 if the task is gone */
    pid_t parent; /* -1 if the task is gone */
};

static struct task_status read_status(pid_t process, pid_t thread)
{
    char name[32], text[256];
    snprintf(name, sizeof name, "task/%d/stat", thread);
    /* "ID (NAME) STATE PARENT", where the name may hold anything. */
    const char *end =
        read_process_file(process, name, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!end || strlen(end) < 5)
        return (struct task_status){0, -1};
    return (struct task_status){end[2], (pid_t)strtol(end + 4, NULL, 10)};
}

static void list_ids(const char *folder, u32_vector *ids)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        uint32_t id = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (id > 0)
            VECTOR_PUSH(ids, id);
    }
    closedir(listing);
}

void list_children(u32_vector *children)
{
    u32_vector all = {0};
    list_ids("/proc", &all);
    for (size_t i = 0; i < all.count; i++)
        if (read_status((pid_t)all.items[i], (pid_t)all.items[i]).parent == getpid())
            VECTOR_PUSH(children, all.items[i]);
    VECTOR_FREE(&all);
}

/* Returns 1 or 0, or NO_INDEX if the process or an ancestor ended during the look-up. */
static uint32_t is_descendant(const struct table *known, pid_t process)
{
    for (pid_t self = getpid();;) {
        uint32_t answer = table_find(known, (uint64_t)process);
        if (answer != NO_INDEX)
            return answer;
        process = read_status(process, process).parent;
        if (process <= 0 || process == self)
            return process < 0 ? NO_INDEX : process == self;
    }
}

void descendants_update(struct descendants *descendants)
{
    u32_vector all = {0};
    struct table known = {0};
    list_ids("/proc", &all);
    descendants->processes.count = 0;
    for (size_t i = 0; i < all.count; i++) {
        uint32_t answer = is_descendant(&descendants->known, (pid_t)all.items[i]);
        /* This process is left out, because its own answer does not hold for its children. */
        if (answer != NO_INDEX && (pid_t)all.items[i] != getpid())
            table_intern(&known, all.items[i], answer);
        if (answer == 1)
            VECTOR_PUSH(&descendants->processes, all.items[i]);
    }
    table_free(&descendants->known);
    descendants->known = known;
    VECTOR_FREE(&all);
}

void descendants_free(struct descendants *descendants)
{
    VECTOR_FREE(&descendants->processes);
    table_free(&descendants->known);
}

void list_running_threads(pid_t process, u32_vector *threads)
{
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d/task", process);
    u32_vector all = {0};
    list_ids(folder, &all);
    for (size_t i = 0; i < all.count; i++)
        if (read_status(process, (pid_t)all.items[i]).state == 'R')
            VECTOR_PUSH(threads, all.items[i]);
    VECTOR_FREE(&all);
}

/* `signals` are blocked. Ends as the worker does. */
static _Noreturn void relay(pid_t worker, const sigset_t *signals)
{
    int status = 0;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) != worker;) {
        siginfo_t info;
        if (ended <= 0 && sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD)
            kill(worker, info.si_signo);
    }
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, signals, NULL);
        raise(WTERMSIG(status));
    }
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static void continue_in_new_process(void)
{
    static const int relayed[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t signals, usual;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&signals, relayed[i]);
    sigprocmask(SIG_BLOCK, &signals, &usual);
    pid_t worker = fork();
    if (worker < 0)
        out_of_memory();
    if (worker > 0)
        relay(worker, &signals);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, &usual, NULL);
}

void adopt_orphans(void)
{
    signal(SIGCHLD, SIG_DFL);
    /* A container's first process inherits every orphan in it. */
    if (getpid() == 1 || waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
        continue_in_new_process();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}
