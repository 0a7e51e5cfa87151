/* The runtime's one lock. Its holder has signals blocked, as handlers often dump the profile, and
 * gets errno back when it unlocks. */
#pragma once
#include <stdbool.h>

void lock(void);
bool try_lock(void);
void unlock(void);
