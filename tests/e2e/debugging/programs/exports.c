/* With LIBRARY, exported functions that ask dladdr for their own names. Otherwise a program that
 * prints those, and where every kind of look-up leads. */
#define _GNU_SOURCE
#include "part.h"

#include <dlfcn.h>

#ifdef LIBRARY
OPAQUE static const char *caller(void)
{
    Dl_info info;
    HERE();
    return dladdr(__builtin_return_address(0), &info) && info.dli_sname ? info.dli_sname : "nobody";
}

#define DEFINE(name, number)                                \
    OPAQUE int name(int round)                              \
    {                                                       \
        HERE();                                             \
        if (round == 0)                                     \
            printf("%d is named %s\n", number, caller());   \
        if (__builtin_expect(round < 0, 0))                 \
            printf("rarely, %d is %s\n", number, caller()); \
        return round + number;                              \
    }
DEFINE(alpha, 1)
DEFINE(beta, 2)
DEFINE(last_but_not_least, 3)
static DEFINE(private, 4) int other_name(int) __attribute__((alias("beta")));
int (*private_pointer)(int) = private;
#else
int alpha(int), beta(int), last_but_not_least(int);
extern int (*private_pointer)(int);

static void look_up(const char *name)
{
    Dl_info info;
    char *address = dlsym(RTLD_DEFAULT, name);
    if (address && dladdr(address, &info))
        printf("%s is %s at %#tx\n", name, info.dli_sname, address - (char *)info.dli_fbase);
}

void exercise(bool is_test)
{
    for (int round = -is_test; round < 500; round++)
        alpha(round), beta(round), last_but_not_least(round), private_pointer(round);
    const char *names[] = {"alpha",   "beta",  "other_name", "last_but_not_least",
                           "private", "absent"};
    for (int i = 0; i < 6; i++)
        look_up(names[i]);
}
#endif
