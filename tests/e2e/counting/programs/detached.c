/* A detached thread of musl unmaps its own stack, and then makes one more system call. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

unsigned work(unsigned n);

static void *run(void *unused)
{
    work(10);
    return unused;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    pthread_create(&thread, &attributes, run, NULL);
    puts("started");
    pthread_exit(NULL);
}
