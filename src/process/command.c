#include "process/command.h"

#include "base/inputs.h"
#include "base/memory.h"
#include "base/path.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

void protect_command_inputs(char *const *command)
{
    char *program = find_program(command[0]);
    if (program)
        inputs_add(program);
    free(program);
    for (char *const *argument = command + 1; *argument; argument++) {
        inputs_add(*argument);
        const char *value = strchr(*argument, '=');
        if (value)
            inputs_add(value + 1);
    }
    inputs_add_open(STDIN_FILENO);
}

bool check_command(const char *name, struct error *err)
{
    char *program = find_program(name);
    bool found = program != NULL;
    free(program);
    return found || FAIL(err, name, "check the name after --", "there is no such program to run");
}

bool run_command(char **command, int *status, struct error *err)
{
    static const int awaited[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t signals, usual;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(awaited); i++)
        sigaddset(&signals, awaited[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &usual);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &usual);
    pid_t child;
    int error = posix_spawnp(&child, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    while (!error && waitpid(child, status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(&signals, &info) > 0 && info.si_signo != SIGCHLD && info.si_code <= 0)
            kill(child, info.si_signo);
    }
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &usual, NULL);
    errno = error;
    return !error || FAIL_ERRNO(err, command[0], "run it");
}
