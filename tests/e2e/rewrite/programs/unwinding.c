/* Leaves frames, and walks them, in every way that C has. */
#include "part.h"

#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

enum ending { RETURN, BACKTRACE, LONGJMP, SIGNAL, SWITCH, CANCEL, THREAD_EXIT };

static unsigned trace;
static jmp_buf plain_point;
static sigjmp_buf signal_point;
static ucontext_t home, coroutine;

static void note(unsigned event) { trace = trace * 31 + event; }
static void clean_up(void *depth) { note((unsigned)(uintptr_t)depth); }

static void note_depth(void)
{
    void *frames[64];
    note((unsigned)backtrace(frames, 64));
}

static void on_signal(int number)
{
    note_depth();
    siglongjmp(signal_point, number);
}

OPAQUE static unsigned descend(unsigned depth, enum ending ending)
{
    HERE();
    if (depth > 0) {
        unsigned result = descend(depth - 1, ending);
        note(result);
        return result * depth + 1;
    }
    switch (ending) {
    case RETURN: break;
    case BACKTRACE: note_depth(); break;
    case LONGJMP: longjmp(plain_point, 3);
    case SIGNAL: raise(SIGUSR1); break;
    case SWITCH: swapcontext(&coroutine, &home); break;
    case CANCEL: pthread_cancel(pthread_self()); pause(); break;
    case THREAD_EXIT: pthread_exit(&trace);
    }
    return 2;
}

OPAQUE static void guarded(unsigned depth, enum ending ending)
{
    HERE();
    pthread_cleanup_push(clean_up, (void *)(uintptr_t)depth);
    if (depth > 0)
        guarded(depth - 1, ending);
    else
        descend(2, ending);
    pthread_cleanup_pop(0);
}

static void *run_thread(void *ending)
{
    guarded(3, (enum ending)(uintptr_t)ending);
    return NULL;
}

static void run_coroutine(void)
{
    for (int i = 0; i < 3; i++)
        note(descend(3, SWITCH));
}

OPAQUE static void end_by(enum ending ending, unsigned depth)
{
    static char stack[1 << 16];
    pthread_t thread;
    void *result;
    if (ending == SWITCH) {
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        coroutine.uc_link = &home;
        makecontext(&coroutine, run_coroutine, 0);
        for (int i = 0; i < 4; i++)
            swapcontext(&home, &coroutine);
    } else if (ending >= CANCEL) {
        pthread_create(&thread, NULL, run_thread, (void *)(uintptr_t)ending);
        pthread_join(thread, &result);
        note((result == PTHREAD_CANCELED) + 2 * (result == &trace));
    } else if (setjmp(plain_point) != 0) {
        note(1);
    } else if (sigsetjmp(signal_point, 1) != 0) {
        note(2);
    } else {
        guarded(ending == RETURN ? depth : 0, RETURN);
        note(descend(depth, ending));
    }
    HERE();
}

void exercise(bool is_test)
{
    signal(SIGUSR1, on_signal);
    for (unsigned i = 0; i < 210; i++) {
        end_by(is_test ? i % 7 : i % 2 * LONGJMP, i % 5);
        if (i < 7)
            printf("%u\n", trace);
    }
    printf("%u\n", trace);
}
