#include "process/pc_sampler.h"

#include "base/clock.h"
#include "base/path.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* The interval grows with the number of samples, and with the CPU time that a tick takes. */
static const double SHORTEST_INTERVAL = 0.001, LONGEST_INTERVAL = 0.02;
enum { SAMPLES_PER_STEP = 1000, IDLE_PER_BUSY_TIME = 4 };

static const double DECAY = 0.98;

enum { STOP_POLLS = 100, STOP_POLL_MICROSECONDS = 100 };

static struct time_share *add_time(struct pc_sampler *sampler, enum code_kind kind,
                                   const char *name, double seconds)
{
    for (size_t i = 0; i < sampler->shares.count; i++) {
        struct time_share *share = &sampler->shares.items[i];
        if (share->kind == kind && strcmp(share->name, name) == 0) {
            share->seconds += seconds;
            return share;
        }
    }
    VECTOR_PUSH(&sampler->shares, (struct time_share){kind, copy_string(name), .seconds = seconds});
    return &VECTOR_LAST(&sampler->shares);
}

static void add_program_time(struct pc_sampler *sampler, pid_t thread, double seconds)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", thread);
    char *program = realpath(link, NULL);
    if (program)
        add_time(sampler, CODE_FILE, program, 0)->process_seconds += seconds;
    free(program);
}

static void add_file_time(struct pc_sampler *sampler, const char *name, uint64_t offset,
                          double seconds)
{
    struct time_share *share = add_time(sampler, CODE_FILE, name, seconds);
    VECTOR_PUSH(&share->offsets, offset);
}

/* `name` is the last field of a line of /proc/ID/maps. */
static void add_mapping_time(struct pc_sampler *sampler, char *name, uint64_t offset,
                             double seconds)
{
    static const char DELETED[] = " (deleted)";
    size_t length = strlen(name), mark = strlen(DELETED);
    bool is_deleted = length > mark && strcmp(name + length - mark, DELETED) == 0;
    if (is_deleted)
        name[length - mark] = '\0';
    if (strcmp(name, "[vdso]") == 0)
        add_time(sampler, CODE_KERNEL, "", seconds);
    else if (name[0] != '/' || strncmp(name, "/memfd:", 7) == 0 || strcmp(name, "/dev/zero") == 0)
        add_time(sampler, CODE_JIT, "", seconds);
    else if (is_deleted)
        add_time(sampler, CODE_DELETED, name, seconds);
    else
        add_file_time(sampler, name, offset, seconds);
    sampler->sample_count++;
}

static void add_address_time(struct pc_sampler *sampler, pid_t thread, uint64_t address,
                             double seconds)
{
    char path[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", thread);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return;
    /* "START-END PERMISSIONS OFFSET DEVICE INODE NAME" */
    for (size_t room = 0; getline(&line, &room, maps) > 0;) {
        char *at;
        uint64_t start = strtoull(line, &at, 16), offset = 0;
        if (address < start || address >= strtoull(at + 1, &at, 16))
            continue;
        for (int field = 0; field < 4; field++) {
            offset = field == 1 ? strtoull(at, NULL, 16) : offset;
            at += strspn(at, " ");
            at += strcspn(at, " \n");
        }
        at += strspn(at, " ");
        at[strcspn(at, "\n")] = '\0';
        add_mapping_time(sampler, at, offset + address - start, seconds);
        if (sampler->weighs_programs)
            add_program_time(sampler, thread, seconds);
        break;
    }
    free(line);
    fclose(maps);
}

/* Returns false if the thread has not stopped yet. A sample in a system call is dropped, because
 * the kernel's share is known exactly. */
static bool sample_stopped(struct pc_sampler *sampler, pid_t thread, double weight)
{
    char text[256];
    if (!read_process_file(thread, "syscall", text, sizeof text))
        return true;
    if (strncmp(text, "running", 7) == 0)
        return false;
    /* Outside a system call the file reads "-1 SP PC". */
    if (strncmp(text, "-1 ", 3) == 0)
        add_address_time(sampler, thread, strtoull(strrchr(text, ' '), NULL, 16), weight);
    return true;
}

static bool interrupt(struct pc_sampler *sampler, pid_t thread, double weight)
{
    for (size_t i = 0; i < sampler->stopping.count; i++) {
        if (sampler->stopping.items[i].id == thread) {
            sampler->stopping.items[i].weight += weight;
            return true;
        }
    }
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    VECTOR_PUSH(&sampler->stopping, (struct stopping_thread){thread, weight});
    return true;
}

void pc_sampler_handle(struct pc_sampler *sampler, pid_t id, int status)
{
    double weight = 0;
    for (size_t i = sampler->stopping.count; i-- > 0;) {
        if (sampler->stopping.items[i].id == id) {
            weight = sampler->stopping.items[i].weight;
            sampler->stopping.items[i] = VECTOR_LAST(&sampler->stopping);
            sampler->stopping.count--;
        }
    }
    if (!WIFSTOPPED(status))
        return;
    if (weight > 0)
        sample_stopped(sampler, id, weight);
    /* The thread may have stopped for a signal of its own first, which it must still get. */
    bool is_signal = status >> 16 == 0;
    ptrace(PTRACE_DETACH, id, NULL, (void *)(intptr_t)(is_signal ? WSTOPSIG(status) : 0));
}

static void sample_by_signal(struct pc_sampler *sampler, pid_t thread, double weight)
{
    if (kill(thread, SIGSTOP) != 0)
        return;
    for (int i = 0; i < STOP_POLLS && !sample_stopped(sampler, thread, weight); i++)
        usleep(STOP_POLL_MICROSECONDS);
    kill(thread, SIGCONT);
}

static void sample_thread(struct pc_sampler *sampler, pid_t thread, double weight)
{
    if (sampler->has_ptrace && interrupt(sampler, thread, weight))
        return;
    char text[256];
    bool is_readable = read_process_file(thread, "syscall", text, sizeof text);
    if (is_readable && !sampler->has_ptrace && sampler->may_send_signals) {
        sample_by_signal(sampler, thread, weight);
    } else if (!is_readable && (errno == EACCES || errno == EPERM) &&
               read_process_file(thread, "comm", text, sizeof text)) {
        text[strcspn(text, "\n")] = '\0';
        add_time(sampler, CODE_HIDDEN, text, weight);
    }
}

static void free_busy(busy_vector *busy)
{
    for (size_t i = 0; i < busy->count; i++)
        VECTOR_FREE(&busy->items[i].threads);
    VECTOR_FREE(busy);
}

void pc_sampler_start(struct pc_sampler *sampler, pid_t command)
{
    sampler->stopping.count = 0;
    free_busy(&sampler->busy);
    sampler->has_ptrace = interrupt(sampler, command, 0) || sampler->has_ptrace;
    sampler->last_tick = monotonic_seconds();
    sampler->next_tick = sampler->last_tick + SHORTEST_INTERVAL;
}

static busy_vector list_busy(struct descendants *descendants)
{
    busy_vector busy = {0};
    descendants_update(descendants);
    for (size_t i = 0; i < descendants->processes.count; i++) {
        struct busy_process process = {.id = (pid_t)descendants->processes.items[i]};
        list_running_threads(process.id, &process.threads);
        clockid_t clock;
        if (process.threads.count == 0)
            continue;
        if (clock_getcpuclockid(process.id, &clock) == 0)
            process.cpu_seconds = clock_seconds(clock);
        VECTOR_PUSH(&busy, process);
    }
    return busy;
}

/* Returns the CPU time that each ready thread of the process stands for. On a loaded machine that
 * is much less than the time since the last tick. It is known for a process that was busy then too;
 * any other is taken to get the same fraction as those. */
static double weigh(struct pc_sampler *sampler, const struct busy_process *process, double elapsed)
{
    double threads = (double)process->threads.count;
    for (size_t i = 0; i < sampler->busy.count; i++) {
        if (sampler->busy.items[i].id != process->id)
            continue;
        double granted = fmax(process->cpu_seconds - sampler->busy.items[i].cpu_seconds, 0);
        sampler->ready_seconds = sampler->ready_seconds * DECAY + elapsed * threads;
        sampler->granted_seconds = sampler->granted_seconds * DECAY + granted;
        return granted / threads;
    }
    if (sampler->granted_seconds == 0)
        return elapsed;
    return elapsed * fmin(1, sampler->granted_seconds / sampler->ready_seconds);
}

double pc_sampler_tick(struct pc_sampler *sampler)
{
    double start = monotonic_seconds();
    if (start < sampler->next_tick)
        return sampler->next_tick - start;
    double used_before = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    busy_vector busy = list_busy(&sampler->descendants);
    double cost = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - used_before;
    for (size_t i = 0; i < busy.count; i++) {
        double weight = weigh(sampler, &busy.items[i], start - sampler->last_tick);
        for (size_t j = 0; weight > 0 && j < busy.items[i].threads.count; j++)
            sample_thread(sampler, (pid_t)busy.items[i].threads.items[j], weight);
    }
    free_busy(&sampler->busy);
    sampler->busy = busy;

    double steps = 1 + (double)sampler->sample_count / SAMPLES_PER_STEP;
    double interval = fmax(fmin(SHORTEST_INTERVAL * steps, LONGEST_INTERVAL),
                           fmin(cost * IDLE_PER_BUSY_TIME, 10 * LONGEST_INTERVAL));
    sampler->last_tick = start;
    sampler->next_tick = monotonic_seconds() + interval;
    return interval;
}

static void free_share(struct time_share *share)
{
    free(share->name);
    VECTOR_FREE(&share->offsets);
}

/* A file may have run under several of its hard links. */
static void join_hard_links(struct pc_sampler *sampler)
{
    struct time_share *shares = sampler->shares.items;
    for (size_t i = sampler->shares.count; i-- > 0;) {
        for (size_t j = 0; j < i && shares[i].kind == CODE_FILE; j++) {
            if (shares[j].kind != CODE_FILE || !is_same_file(shares[i].name, shares[j].name))
                continue;
            shares[j].seconds += shares[i].seconds;
            shares[j].process_seconds += shares[i].process_seconds;
            free_share(&shares[i]);
            shares[i] = shares[--sampler->shares.count];
            break;
        }
    }
}

static int compare_shares(const void *left, const void *right)
{
    const struct time_share *a = left, *b = right;
    return a->seconds == b->seconds ? strcmp(a->name, b->name) : a->seconds < b->seconds ? 1 : -1;
}

void pc_sampler_finish(struct pc_sampler *sampler)
{
    join_hard_links(sampler);
    double sampled = 0;
    for (size_t i = 0; i < sampler->shares.count; i++)
        sampled += sampler->shares.items[i].seconds;
    /* A run of a few milliseconds may have been charged no user time at all. */
    sampler->user_seconds = fmax(sampler->user_seconds, SHORTEST_INTERVAL);
    for (size_t i = 0; i < sampler->shares.count; i++) {
        sampler->shares.items[i].seconds *= sampler->user_seconds / sampled;
        sampler->shares.items[i].process_seconds *= sampler->user_seconds / sampled;
    }
    if (sampler->system_seconds > 0)
        add_time(sampler, CODE_KERNEL, "", sampler->system_seconds);
    VECTOR_SORT(&sampler->shares, compare_shares);
}

void pc_sampler_free(struct pc_sampler *sampler)
{
    for (size_t i = 0; i < sampler->shares.count; i++)
        free_share(&sampler->shares.items[i]);
    VECTOR_FREE(&sampler->shares);
    VECTOR_FREE(&sampler->stopping);
    free_busy(&sampler->busy);
    descendants_free(&sampler->descendants);
    *sampler = (struct pc_sampler){0};
}
