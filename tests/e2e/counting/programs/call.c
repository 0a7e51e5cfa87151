/* Calls work() once. With "fork" a child does so too. With "confine" the process first asks for a
 * seccomp filter; the request is invalid, so it fails. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

unsigned work(unsigned n);

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "confine") == 0)
            syscall(SYS_seccomp, 1, 0, NULL);
        if (strcmp(argv[i], "fork") == 0 && fork() > 0)
            wait(NULL);
    }
    work(10);
}
