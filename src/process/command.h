/* Runs the user's command once, in the foreground. `command` ends with NULL. */
#pragma once
#include "base/error.h"

/* Counts the command's program, the files that its arguments name and its standard input among the
 * inputs that no output may replace. */
void protect_command_inputs(char *const *command);

/* Fails if there is no such program. */
bool check_command(const char *name, struct error *err);

/* Waits for the command, and sets `status` as wait() does. Signals that are sent to hone are passed
 * on; those from the terminal reach the command by themselves. */
bool run_command(char **command, int *status, struct error *err);
