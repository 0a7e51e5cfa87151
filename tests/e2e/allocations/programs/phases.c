/* Memory that rises and falls in known steps, in two processes and several threads. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline))
enum { KIB = 1024, SLOTS = 64 };

static pthread_barrier_t barrier;

SITE void *early(void) { return malloc(300 * KIB); }
SITE void *steady(void) { return malloc(10 * KIB); }
SITE void *spike(void) { return malloc(400 * KIB); }
SITE void *held(void) { return malloc(50 * KIB); }
SITE void *in_child(void) { return malloc(70 * KIB); }
SITE void *churned(size_t size) { return malloc(size); }

/* Its live size changes all the time, and is at most 1,000 bytes. */
static void churn_for(int milliseconds)
{
    static void *block;
    static size_t size;
    for (int i = 0; i < milliseconds; i++) {
        free(block);
        block = churned(size++ % 1000 + 1);
        usleep(1000);
    }
}

/* The main thread names it between the first two waits. */
static void *hold(void *name)
{
    void *block = held();
    pthread_barrier_wait(&barrier);
    if (name)
        prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&barrier);
    free(block);
    return NULL;
}

static void *at_random(void *seed)
{
    unsigned state = (unsigned)(uintptr_t)seed;
    void *blocks[SLOTS] = {0};
    for (int i = 0; i < 100000; i++) {
        int slot = rand_r(&state) % SLOTS;
        size_t size = (size_t)(rand_r(&state) % (i / 4 + 1) + 1);
        if (slot % 2) {
            blocks[slot] = realloc(blocks[slot], size);
        } else {
            free(blocks[slot]);
            blocks[slot] = churned(size);
        }
    }
    for (int slot = 0; slot < SLOTS; slot++)
        free(blocks[slot]);
    return NULL;
}

static void *once(void *unused)
{
    free(held());
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[4];
    if (strcmp(argv[1], "grow") == 0) {
        void *first = early();
        churn_for(30);
        free(first);
        for (int i = 0; i < 20; i++) {
            steady();
            churn_for(30);
            if (i == 9)
                free(spike());
        }
        raise(SIGKILL);
    } else if (strcmp(argv[1], "threads") == 0) {
        pthread_barrier_init(&barrier, NULL, 4);
        for (int i = 0; i < 3; i++)
            pthread_create(&threads[i], NULL, hold, i == 2 ? "logger" : NULL);
        pthread_barrier_wait(&barrier);
        pthread_setname_np(threads[0], "worker-0");
        pthread_setname_np(threads[1], "worker-1");
        pthread_barrier_wait(&barrier);
        for (int i = 0; i < 3; i++)
            pthread_join(threads[i], NULL);
        if (fork() == 0) {
            in_child();
            prctl(PR_SET_NAME, "child");
            raise(SIGKILL);
        }
        wait(NULL);
    } else if (strcmp(argv[1], "random") == 0) {
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, at_random, (void *)(uintptr_t)(i + 1));
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    } else {
        for (int i = 0; i < 700; i++) {
            pthread_create(threads, NULL, once, NULL);
            pthread_join(threads[0], NULL);
        }
    }
    return argc != 2;
}
