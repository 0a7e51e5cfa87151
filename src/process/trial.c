/* The command stays in hone's process group, so that it can use the terminal. hone adopts its
 * orphans instead: that is how a server's time is counted, and how an interruption finds it. */
#include "process/trial.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static const double SECONDS_TO_END_GRACEFULLY = 2;

enum launch_step { STEP_REDIRECT, STEP_PLACE, STEP_EXECUTE };

/* What a child sends back if it never became the command. */
struct launch_failure {
    enum launch_step step;
    int code;
};

static bool is_our_child(const char *process)
{
    char path[300], text[512] = "";
    snprintf(path, sizeof path, "/proc/%s/stat", process);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    /* "PID (NAME) STATE PARENT", where the name may hold anything. */
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    return name_end && strlen(name_end) > 4 && strtol(name_end + 4, NULL, 10) == getpid();
}

static void list_children(u32_vector *children)
{
    DIR *listing = opendir("/proc");
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        uint32_t process = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (process > 0 && is_our_child(entry->d_name))
            VECTOR_PUSH(children, process);
    }
    closedir(listing);
}

static bool holds(const u32_vector *values, uint32_t value)
{
    for (size_t i = 0; i < values->count; i++)
        if (values->items[i] == value)
            return true;
    return false;
}

/* As each child ends, its own children become ours. */
static void end_descendants(const struct trials *trials, int number)
{
    u32_vector children = {0}, asked = {0};
    double deadline = monotonic_seconds() + SECONDS_TO_END_GRACEFULLY;
    for (bool any = true; any && monotonic_seconds() < deadline + 1; usleep(10000)) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        any = false;
        children.count = 0;
        list_children(&children);
        for (size_t i = 0; i < children.count; i++) {
            uint32_t child = children.items[i];
            if (holds(&trials->inherited_children, child))
                continue;
            any = true;
            if (monotonic_seconds() > deadline) {
                kill((pid_t)child, SIGKILL);
            } else if (!holds(&asked, child)) {
                kill((pid_t)child, number);
                VECTOR_PUSH(&asked, child);
            }
        }
    }
    VECTOR_FREE(&children);
    VECTOR_FREE(&asked);
}

bool trials_open(struct trials *trials, const char *binary, char **command, const char *placeholder,
                 const char *scratch, struct error *err)
{
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    list_children(&trials->inherited_children);
    return replay_open(&trials->input, scratch, err) &&
           override_prepare(&trials->override, binary, command, placeholder, scratch, err);
}

void trials_close(struct trials *trials)
{
    override_free(&trials->override);
    replay_close(&trials->input);
    VECTOR_FREE(&trials->inherited_children);
}

/* One run in progress. */
struct running {
    struct trials *trials;
    const char *override, *output_path, *label;
    sigset_t usual_mask;
    int signals;
    pid_t child;
    int interruption; /* the signal, or 0 */
};

/* Into a new file, as something left over from the last run may still be writing to the old one. */
static bool redirect(int fd, const char *path)
{
    unlink(path);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    return file >= 0 && dup2(file, fd) >= 0;
}

/* Returns only on failure. */
static enum launch_step become_command(const struct running *run, int input)
{
    const struct trials *trials = run->trials;
    if (dup2(input, STDIN_FILENO) < 0 || !redirect(STDOUT_FILENO, run->output_path) ||
        (trials->errors_path && !redirect(STDERR_FILENO, trials->errors_path)))
        return STEP_REDIRECT;
    if (!override_place(&trials->override, run->override))
        return STEP_PLACE;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &run->usual_mask, NULL);
    execvp(trials->override.command.items[0], trials->override.command.items);
    return STEP_EXECUTE;
}

static void explain_launch(const struct running *run, struct launch_failure failure,
                           struct error *err)
{
    errno = failure.code;
    if (failure.step == STEP_PLACE)
        override_explain(&run->trials->override, err);
    else if (failure.step == STEP_REDIRECT)
        error_set_errno(err, run->output_path, "create it");
    else
        error_set(err, run->trials->override.command.items[0],
                  "check the command after --; a program in this folder is spelled ./NAME",
                  "cannot run it: %s", strerror(errno));
}

static bool launch(struct running *run, struct error *err)
{
    int input = replay_begin(&run->trials->input), report[2];
    if (input < 0 || pipe2(report, O_CLOEXEC) != 0 || (run->child = fork()) < 0)
        return FAIL_ERRNO(err, NULL, "start the command");
    struct launch_failure failure;
    if (run->child == 0) {
        failure.step = become_command(run, input);
        failure.code = errno;
        _exit(write(report[1], &failure, sizeof failure) > 0 ? 126 : 127);
    }
    close(input);
    close(report[1]);
    bool failed = read(report[0], &failure, sizeof failure) == sizeof failure;
    close(report[0]);
    if (failed) {
        waitpid(run->child, NULL, 0);
        explain_launch(run, failure, err);
    }
    return !failed;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

/* Whether the command itself was among the children that have ended. */
static bool reap(const struct running *run, struct trial *trial)
{
    bool finished = false;
    struct rusage usage;
    int status;
    for (pid_t ended; (ended = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
        if (!holds(&run->trials->inherited_children, (uint32_t)ended))
            trial->cpu_seconds += seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
        if (ended == run->child) {
            trial->status = status;
            finished = true;
        }
    }
    return finished;
}

static void take_signals(struct running *run)
{
    for (struct signalfd_siginfo info; read(run->signals, &info, sizeof info) > 0;)
        if (info.ssi_signo != SIGCHLD && info.ssi_signo != SIGPIPE)
            run->interruption = (int)info.ssi_signo;
}

static bool supervise(struct running *run, struct trial *trial, struct error *err)
{
    struct replay *input = &run->trials->input;
    double start = monotonic_seconds();
    for (int shown = -1; !run->interruption && !reap(run, trial); take_signals(run)) {
        int seconds = (int)(monotonic_seconds() - start);
        if (seconds != shown && run->trials->errors_path)
            tell_progress(run->trials->listener, "%s (%d s)", run->label, seconds);
        shown = seconds;
        struct pollfd waits[] = {{.fd = run->signals, .events = POLLIN}, replay_wait(input)};
        if (poll(waits, COUNT_OF(waits), 1000) > 0 && waits[1].revents && !replay_advance(input)) {
            error_set_errno(err, "standard input", "record it for the other runs");
            end_descendants(run->trials, SIGTERM);
            return false;
        }
    }
    trial->wall_seconds = monotonic_seconds() - start;
    return true;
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

/* Both exec and the dynamic loader open the file. -1 if it cannot be watched. */
static int watch_for_opening(const char *path)
{
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch < 0 || inotify_add_watch(watch, path, IN_OPEN | IN_ONESHOT) >= 0)
        return watch;
    close(watch);
    return -1;
}

bool trial_run(struct trials *trials, const char *override, const char *output_path,
               const char *label, struct trial *trial, struct error *err)
{
    *trial = (struct trial){0};
    trials->count++;
    struct running run = {
        .trials = trials, .override = override, .output_path = output_path, .label = label};
    int watch = watch_for_opening(override);
    tell_progress_end(trials->listener);
    run.signals = watch_signals(&run.usual_mask);
    bool ok = (run.signals >= 0 || FAIL_ERRNO(err, NULL, "watch for signals")) &&
              launch(&run, err) && supervise(&run, trial, err);
    replay_end(&trials->input);
    take_signals(&run);
    if (run.interruption) {
        end_descendants(trials, run.interruption);
        tell_note(trials->listener, "interrupted; the tuned binary was not written");
        raise(run.interruption);
    }
    close(run.signals);
    sigprocmask(SIG_SETMASK, &run.usual_mask, NULL);

    trial->used_binary = watch < 0 || poll(&(struct pollfd){watch, POLLIN, 0}, 1, 0) != 0;
    if (watch >= 0)
        close(watch);
    return ok;
}
