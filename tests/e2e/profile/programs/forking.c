/* Ways of forking, for coverage. A line marked "child only" runs only in a child that does not exit
 * normally, which LLVM's runtime does not see. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3, REQUESTS = 12 };
static volatile int sink;

static int wait_for_all(void)
{
    int status, failures = 0;
    while (wait(&status) > 0)
        if (status != 0)
            failures++;
    return failures;
}

static pid_t checked_fork(void)
{
    pid_t child = fork();
    if (child >= 0)
        return child;
    else
        abort();
}

static int serve(int listener)
{
    for (;;) {
        char request = 0;
        int connection = accept(listener, NULL, NULL);
        if (connection < 0 || read(connection, &request, 1) != 1)
            return 1;
        switch (request) {
        case 'g':
            sink++;
            break;
        case 'p':
            sink--;
            break;
        default:
            break;
        }
        close(connection);
        if (request == 'q')
            return 0;
    }
}

static void ask(struct sockaddr_in *address, char request)
{
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(connection, (struct sockaddr *)address, sizeof *address) != 0 ||
        write(connection, &request, 1) != 1 || read(connection, &request, 1) != 0)
        abort();
    close(connection);
}

/* The workers return through main. */
static int prefork(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 8) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        return 1;
    for (int i = 0; i < WORKERS; i++) {
        if (checked_fork() != 0)
            continue;
        return serve(listener);
    }
    for (int i = 0; i < REQUESTS + WORKERS; i++)
        ask(&address, i < REQUESTS ? 'g' : 'q');
    return wait_for_all();
}

static int tree(int depth)
{
    for (int i = 0; i < depth && depth > 0; i++)
        if (checked_fork() == 0)
            exit(tree(depth - 1));
    return wait_for_all();
}

static int spawn(int how)
{
    if (checked_fork() == 0) { /* child only */
        if (how == 0) /* child only */
            execl("/bin/true", "true", (char *)NULL); /* child only */
        if (how == 1) /* child only */
            raise(SIGKILL); /* child only */
        _exit(0); /* child only */
    } /* child only */
    return wait_for_all();
}

/* The children never come back here, so they must not pass for a path through the else branch. */
static int spawn_all(void)
{
    int failures = spawn(0) + spawn(1) + spawn(2);
    if (failures == 1)
        return 0;
    else
        return 1;
}

int main(int argc, char **argv)
{
    int status = strcmp(argv[1], "prefork") == 0 ? prefork()
                 : strcmp(argv[1], "tree") == 0  ? tree(3)
                                                 : spawn_all();
    if (status == 0)
        return 0;
    return 1;
}
