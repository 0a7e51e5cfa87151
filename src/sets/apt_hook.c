#include "sets/apt_hook.h"

#include "sets/durable.h"
#include "sets/registry.h"

#include <unistd.h>

#define APT_SETTINGS "/etc/apt/apt.conf.d"
#define PROGRAM SYSTEM_REGISTRY "/hone"

/* It sorts before needrestart's hook, 99needrestart, which should see the final files. */
static const char HOOK[] = APT_SETTINGS "/80hone";

static const char HOOK_TEXT[] =
    "// Written by `hone install`; `hone uninstall` removes it with the last tuned file.\n"
    "// It puts a tuned file back if dpkg has written the same original again. It tunes an\n"
    "// upgraded file only if its bundle was installed with --auto-refresh.\n"
    "DPkg::Post-Invoke { \"test ! -x " PROGRAM " || " PROGRAM " install --reapply || true\"; };";

bool apt_hook_add(struct error *err)
{
    return geteuid() != 0 || !is_folder(APT_SETTINGS) ||
           (copy_durably(PROGRAM, "/proc/self/exe", 0755, err) &&
            write_durably(HOOK, HOOK_TEXT, 0644, err));
}

void apt_hook_remove(void)
{
    if (geteuid() != 0)
        return;
    remove_durable(HOOK);
    remove_durable(PROGRAM);
}
