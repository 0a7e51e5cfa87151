/* The command stays in hone's process group, so that it can use the terminal. hone adopts its
 * orphans instead, and so can count a server's time and end it. */
#include "process/trial.h"

#include "base/clock.h"
#include "process/namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static const double POLL_SECONDS = 0.01;
/* A process that the command leaves may be about to end, such as the reader of its last pipe. */
static const double SECONDS_TO_END_UNASKED = 0.1;
static const double SECONDS_TO_END_GRACEFULLY = 2, SECONDS_TO_DIE = 1;

/* One run in progress. */
struct running {
    const struct trial_settings *settings;
    struct trial *trial;
    sigset_t usual_mask;
    int signals;
    pid_t child;      /* 0 once it has ended */
    int interruption; /* the signal, or 0 */
};

/* What a child sends back if it never became the command. */
struct launch_failure {
    enum { STEP_REDIRECT, STEP_NAMESPACE, STEP_MOUNT, STEP_EXECUTE } step;
    size_t override;
    int code;
};

/* Makes a new file, because a process that could not be ended may still write to the old one. */
static bool redirect(int fd, const char *path)
{
    unlink(path);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    return file >= 0 && dup2(file, fd) >= 0;
}

/* Returns only on failure. */
static struct launch_failure become_command(const struct running *run, int input)
{
    const struct trial_settings *s = run->settings;
    if (dup2(input, STDIN_FILENO) < 0 || !redirect(STDOUT_FILENO, s->output_path) ||
        (s->errors_path && !redirect(STDERR_FILENO, s->errors_path)))
        return (struct launch_failure){STEP_REDIRECT, 0, errno};
    if (s->overrides.count > 0 && !enter_private_mounts())
        return (struct launch_failure){STEP_NAMESPACE, 0, errno};
    for (size_t i = 0; i < s->overrides.count; i++)
        if (!bind_over(s->overrides.items[i].file, s->overrides.items[i].path))
            return (struct launch_failure){STEP_MOUNT, i, errno};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &run->usual_mask, NULL);
    execvp(s->command[0], s->command);
    return (struct launch_failure){STEP_EXECUTE, 0, errno};
}

static void explain_launch(const struct trial_settings *s, struct launch_failure failure,
                           struct error *err)
{
    errno = failure.code;
    if (failure.step == STEP_REDIRECT)
        error_set_errno(err, s->output_path, "create it");
    else if (failure.step == STEP_NAMESPACE)
        error_set_errno(err, NULL, "make a private mount namespace");
    else if (failure.step == STEP_MOUNT)
        error_set_errno(err, s->overrides.items[failure.override].path,
                        "mount the binary under test over it");
    else
        error_set(err, s->command[0],
                  "check the command after --; a program in this folder is spelled ./NAME",
                  "cannot run it: %s", strerror(errno));
}

static bool launch(struct running *run, struct error *err)
{
    int input = replay_begin(run->settings->input), report[2];
    if (input < 0 || pipe2(report, O_CLOEXEC) != 0 || (run->child = fork()) < 0)
        return FAIL_ERRNO(err, NULL, "start the command");
    struct launch_failure failure;
    if (run->child == 0) {
        failure = become_command(run, input);
        _exit(write(report[1], &failure, sizeof failure) > 0 ? 126 : 127);
    }
    close(input);
    close(report[1]);
    bool failed = read(report[0], &failure, sizeof failure) == sizeof failure;
    close(report[0]);
    if (failed)
        explain_launch(run->settings, failure, err);
    else if (run->settings->sampler)
        pc_sampler_start(run->settings->sampler, run->child);
    return !failed;
}

bool can_override_binaries(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(enter_private_mounts() ? 0 : errno);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return false;
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM; /* a seccomp filter may kill it */
    return status == 0;
}

/* Returns whether any child is left. */
static bool reap(struct running *run)
{
    int status;
    pid_t id;
    for (struct rusage usage; (id = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
        run->trial->peak_bytes = MAXIMUM(run->trial->peak_bytes, (uint64_t)usage.ru_maxrss << 10);
        if (run->settings->sampler)
            pc_sampler_handle(run->settings->sampler, id, status);
        if (id == run->child && !WIFSTOPPED(status)) {
            run->trial->status = status;
            run->child = 0;
        }
    }
    return id == 0;
}

static void take_signals(struct running *run)
{
    for (struct signalfd_siginfo info; read(run->signals, &info, sizeof info) > 0;)
        if (info.ssi_signo != SIGCHLD && info.ssi_signo != SIGPIPE)
            run->interruption = (int)info.ssi_signo;
}

/* Waits for a signal, or for the input to need attention. Sets errno on failure. */
static bool wait_for_event(struct running *run, double seconds)
{
    struct replay *input = run->settings->input;
    struct pollfd waits[] = {{.fd = run->signals, .events = POLLIN}, replay_wait(input)};
    const struct timespec limit = {.tv_nsec = (long)(fmin(seconds, 0.5) * 1e9)};
    ppoll(waits, COUNT_OF(waits), &limit, NULL);
    take_signals(run);
    return !waits[1].revents || replay_advance(input);
}

static bool supervise(struct running *run, struct error *err)
{
    const struct trial_settings *s = run->settings;
    double start = monotonic_seconds();
    bool is_polling = s->hooks.poll != NULL;
    for (int shown = -1;;) {
        reap(run);
        double seconds = run->trial->wall_seconds = monotonic_seconds() - start;
        if (!run->child || run->interruption)
            return true;
        if ((run->trial->timed_out = s->timeout > 0 && seconds >= s->timeout))
            return true;
        if ((int)seconds != shown && s->errors_path)
            tell_progress(s->listener, "%s (%d s)", s->label, shown = (int)seconds);
        is_polling = is_polling && s->hooks.poll(s->hooks.context, seconds);
        double wait = is_polling ? POLL_SECONDS : INFINITY;
        if (s->timeout > 0)
            wait = fmin(wait, s->timeout - seconds);
        if (s->sampler)
            wait = fmin(wait, pc_sampler_tick(s->sampler));
        if (!wait_for_event(run, wait))
            return FAIL_ERRNO(err, "standard input", "record it for the other runs");
    }
}

/* Signals only children, whose ids cannot be reused before they are reaped. As each one ends, its
 * own children become hone's. Returns how many it signalled. */
static size_t end_descendants(struct running *run)
{
    double ask_at = monotonic_seconds() + (run->child ? 0 : SECONDS_TO_END_UNASKED);
    double kill_at = ask_at + SECONDS_TO_END_GRACEFULLY;
    struct table asked = {0};
    for (double now; reap(run) && (now = monotonic_seconds()) < kill_at + SECONDS_TO_DIE;) {
        u32_vector children = {0};
        if (now >= ask_at)
            list_children(&children);
        for (size_t i = 0; i < children.count; i++) {
            bool is_new = table_find(&asked, children.items[i]) == NO_INDEX;
            table_intern(&asked, children.items[i], 0);
            if (is_new || now >= kill_at)
                kill((pid_t)children.items[i], now >= kill_at ? SIGKILL : run->interruption ?: SIGTERM);
        }
        VECTOR_FREE(&children);
        wait_for_event(run, POLL_SECONDS);
    }
    size_t count = asked.count;
    table_free(&asked);
    return count;
}

static int watch_signals(sigset_t *usual_mask)
{
    static const int numbers[] = {SIGCHLD, SIGPIPE, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &set, usual_mask);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* Both exec and the dynamic loader open the file. Returns -1 if there is nothing to watch, or the
 * system cannot. */
static int watch_for_opening(const const_string_vector *paths)
{
    int watch = paths->count ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1;
    for (size_t i = 0; watch >= 0 && i < paths->count; i++) {
        if (inotify_add_watch(watch, paths->items[i], IN_OPEN | IN_ONESHOT) < 0) {
            close(watch);
            watch = -1;
        }
    }
    return watch;
}

static double seconds_between(struct timeval start, struct timeval end)
{
    return (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_usec - start.tv_usec) * 1e-6;
}

static bool run_to_the_end(struct running *run, struct error *err)
{
    const struct trial_settings *s = run->settings;
    struct rusage before, after;
    getrusage(RUSAGE_CHILDREN, &before);
    int watch = watch_for_opening(&s->watched);
    bool ok = launch(run, err) && supervise(run, err);
    replay_end(s->input);
    bool has_ended = run->child == 0;
    size_t ended = end_descendants(run);
    getrusage(RUSAGE_CHILDREN, &after);

    double user = seconds_between(before.ru_utime, after.ru_utime);
    double system = seconds_between(before.ru_stime, after.ru_stime);
    if (s->sampler) {
        s->sampler->user_seconds += user;
        s->sampler->system_seconds += system;
        s->sampler->page_faults += (uint64_t)(after.ru_minflt - before.ru_minflt);
    }
    run->trial->cpu_seconds = user + system;
    run->trial->leftovers = has_ended ? ended : 0;
    run->trial->opened_watched = watch < 0 || poll(&(struct pollfd){watch, POLLIN, 0}, 1, 0) != 0;
    if (watch >= 0)
        close(watch);
    return ok;
}

bool trial_run(const struct trial_settings *settings, struct trial *trial, struct error *err)
{
    *trial = (struct trial){0};
    const struct trial_hooks *hooks = &settings->hooks;
    struct running run = {.settings = settings, .trial = trial};
    tell_progress_end(settings->listener);
    run.signals = watch_signals(&run.usual_mask);
    bool ok = (run.signals >= 0 || FAIL_ERRNO(err, NULL, "watch for signals")) &&
              (!hooks->before || hooks->before(hooks->context, err)) && run_to_the_end(&run, err);
    bool is_undone = !hooks->after || hooks->after(hooks->context, err);
    take_signals(&run);
    if (run.interruption) {
        if (!is_undone)
            tell_error(settings->listener, err);
        tell_note(settings->listener, "interrupted; nothing was written");
        raise(run.interruption);
    }
    close(run.signals);
    sigprocmask(SIG_SETMASK, &run.usual_mask, NULL);
    return ok && is_undone;
}
