/* Runs "PROGRAM work 1" in the way that the first argument names. */
#define _GNU_SOURCE
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char *words[] = {argv[2], "work", "1", NULL}, line[256];
    snprintf(line, sizeof line, "exec %s work 1", argv[2]);
    int status = 1;
    pid_t child;
#define ON(way) if (strcmp(argv[1], way) == 0)
    ON("execl") execl(argv[2], argv[2], "work", "1", NULL);
    ON("execle") execle(argv[2], argv[2], "work", "1", NULL, environ);
    ON("execlp") execlp(argv[2], argv[2], "work", "1", NULL);
    ON("execv") execv(argv[2], words);
    ON("vfork") if (vfork() == 0) _exit(execvp(argv[2], words));
    ON("spawn") posix_spawnp(&child, argv[2], NULL, NULL, words, environ);
    ON("system") return system(line) != 0;
    ON("popen") return pclose(popen(line, "r")) != 0;
    wait(&status);
    return status != 0;
}
