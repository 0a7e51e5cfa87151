/* sandbox parent|child HOW: forks a worker, and confines the parent before that or the child after.
 * Each process calls work() once, and ends with exit(). */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int confine(const char *how);
unsigned work(unsigned n);

int main(int argc, char **argv)
{
    int in_child = strcmp(argv[1], "child") == 0, status = 0;
    if (!in_child && confine(argv[2]))
        return 99;
    if (fork() == 0) {
        if (in_child && confine(argv[2]))
            return 99;
    } else {
        wait(&status);
    }
    work(100);
    return write(1, "worked\n", 7) != 7 || status;
}
