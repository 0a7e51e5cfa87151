static volatile int sink;

/* The program may have a one() too, which then takes this one's place. */
__attribute__((noinline)) void one(void) { sink = 1; }
void (*volatile plugin_target)(void) = one;

__attribute__((noinline)) void plugin_work(void) { plugin_target(); }

void plugin(int count)
{
    while (count--)
        plugin_work();
}
