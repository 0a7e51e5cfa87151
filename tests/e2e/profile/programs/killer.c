/* killer SEED KILLS COMMAND...: runs three copies of the command at a time, and kills each at a
 * random moment between its start and a little after its usual end. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pid_t start(char **command)
{
    pid_t child = vfork();
    if (child == 0) {
        setpgid(0, 0);
        execv(command[0], command);
        _exit(127);
    }
    return child;
}

int main(int argc, char **argv)
{
    srandom(atoi(argv[1]));
    int kills = atoi(argv[2]), status;
    long limit = 1000000;
    while (kills > 0) {
        pid_t children[3];
        for (int i = 0; i < 3; i++)
            children[i] = start(argv + 3);
        for (int i = 0; i < 3; i++) {
            nanosleep(&(struct timespec){0, random() % limit}, NULL);
            kill(-children[i], SIGKILL);
            waitpid(children[i], &status, 0);
            if (status != 0 && status != SIGKILL)
                return 1;
            kills -= status == SIGKILL;
            limit += status == 0 ? -limit / 8 + 1 : limit < 500000000 ? limit / 16 : 0;
        }
    }
    return 0;
}
