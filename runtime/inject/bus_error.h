/* Keeps the process alive when its profile is truncated. See bus_error.c. */
#pragma once

/* The number of different actions for SIGBUS that the handler can stand in front of. */
#define BUS_ACTION_LIMIT 32
/* "honebus1". The digit is the version of struct bus_handler, which all modules share. */
#define BUS_STUB_MAGIC 0x31737562656e6f68

#ifndef __ASSEMBLER__
#include <stdint.h>

enum { SIGNAL_BUS = 7 };

/* From now on, a bus error in this module's slot replaces the slot with anonymous memory. */
void protect_slot(void);

/* For a library that may be unloaded next. It makes no system call. */
void stop_protecting_slot(void);

/* Between these two, the kernel holds the program's own action for SIGBUS. */
void suspend_bus_handler(void);
void resume_bus_handler(void);

/* The start of siginfo_t. */
struct signal_information {
    int number, error, code;
    uintptr_t address;
};

/* The stub with the number `action` jumps here. */
void hone_on_bus_error(int number, struct signal_information *information, void *context,
                       uint32_t action);
#endif
