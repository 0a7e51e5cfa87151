/* The calls after which a process may be unable to open the profile by its path, as when a server's
 * worker gives up root. The file is opened before the call, and stays open only if it has to. */
#include "allocator.h"
#include "file.h"
#include "recorder.h"

#include <dlfcn.h>
#include <sys/fsuid.h>
#include <unistd.h>

#define WRAP(name, parameters, arguments)                \
    EXPORTED int name parameters                         \
    {                                                    \
        recorder_call_locked(file_hold);                 \
        int result = NEXT_DEFINITION(name) arguments;    \
        recorder_call_locked(file_release_if_reachable); \
        return result;                                   \
    }

WRAP(setuid, (uid_t uid), (uid))
WRAP(seteuid, (uid_t uid), (uid))
WRAP(setreuid, (uid_t ruid, uid_t euid), (ruid, euid))
WRAP(setresuid, (uid_t ruid, uid_t euid, uid_t suid), (ruid, euid, suid))
WRAP(setfsuid, (uid_t uid), (uid))
WRAP(chroot, (const char *path), (path))
