/* Ranges of an open profile: reserving, copying, locking and mapping them. */
#include "store.h"
#include "system.h"

static int transfer(enum system_call call, int fd, uintptr_t data, uint64_t size, uint64_t offset)
{
    for (uint64_t done = 0; done < size;) {
        long result = SYSTEM_CALL(call, fd, data + done, size - done, offset + done);
        if (result == -ERROR_INTERRUPTED)
            continue;
        if (result <= 0)
            return result ? (int)result : -ERROR_IO;
        done += (uint64_t)result;
    }
    return 0;
}

int store_read(int fd, void *data, uint64_t size, uint64_t offset)
{
    return transfer(CALL_PREAD, fd, (uintptr_t)data, size, offset);
}

int store_write(int fd, const void *data, uint64_t size, uint64_t offset)
{
    return transfer(CALL_PWRITE, fd, (uintptr_t)data, size, offset);
}

/* The last byte goes first, so that the file takes its new size in one step. */
static int write_zeros(int fd, uint64_t offset, uint64_t size)
{
    long zeros = system_map_zeros(NULL, size);
    if (zeros < 0)
        return (int)zeros;
    int error = store_write(fd, (void *)zeros, 1, offset + size - 1);
    if (!error)
        error = store_write(fd, (void *)zeros, size, offset);
    system_unmap((void *)zeros, size);
    return error;
}

bool store_size_is_allowed(uint64_t size)
{
    enum { LIMIT_FILE_SIZE = 1 };
    uint64_t limits[2] = {UINT64_MAX, UINT64_MAX};
    SYSTEM_CALL(CALL_PRLIMIT, 0, LIMIT_FILE_SIZE, NULL, limits);
    return size <= limits[0];
}

int store_reserve(int fd, uint64_t offset, uint64_t size)
{
    enum { KEEP_SIZE = 1 };
    if (!store_size_is_allowed(offset + size))
        return -ERROR_TOO_LARGE;

    long result;
    do
        result = SYSTEM_CALL(CALL_FALLOCATE, fd, KEEP_SIZE, offset, size);
    while (result == -ERROR_INTERRUPTED);
    if (result == -ERROR_UNSUPPORTED || result == -ERROR_NO_CALL)
        return write_zeros(fd, offset, size);
    /* Unlike ftruncate, this cannot undo another process's growth. */
    return (int)(result < 0 ? result : SYSTEM_CALL(CALL_FALLOCATE, fd, 0, offset + size - 1, 1));
}

static int set_lock(int fd, short type, uint64_t offset, uint64_t size)
{
    enum { SET_DESCRIPTION_LOCK = 37 }; /* F_OFD_SETLK */
    struct {
        short type, whence;
        uint64_t offset, size;
        int pid;
    } lock = {type, 0, offset, size, 0};
    int error = (int)SYSTEM_CALL(CALL_FCNTL, fd, SET_DESCRIPTION_LOCK, &lock);
    return error == -ERROR_ACCESS ? -ERROR_BUSY : error;
}

int store_lock(int fd, uint64_t offset, uint64_t size)
{
    enum { EXCLUSIVE = 1 };
    return set_lock(fd, EXCLUSIVE, offset, size);
}

void store_unlock(int fd, uint64_t offset, uint64_t size)
{
    enum { UNLOCKED = 2 };
    set_lock(fd, UNLOCKED, offset, size);
}

bool store_slot_is_owned(const struct pool_slot *slot)
{
    return slot->owner > 0 && slot->owner <= INT32_MAX && slot->owner != system_process_id() &&
           SYSTEM_CALL(CALL_KILL, slot->owner, 0) != -ERROR_NO_PROCESS;
}

void store_slot_start(struct pool_slot *slot)
{
    slot->started++;
    slot->owner = system_process_id();
}

void store_slot_release(struct pool_slot *slot)
{
    slot->finished++;
    __atomic_store_n(&slot->owner, 0, __ATOMIC_RELEASE);
}

void store_slot_finish(struct pool_slot *slot)
{
    if (slot->owner == system_process_id())
        store_slot_release(slot);
}

int store_map_over(void *address, uint64_t size, int fd, uint64_t offset)
{
    long result = system_map_file(address, size, fd, offset);
    if (result >= 0)
        return 0;
    system_map_zeros(address, size); /* the kernel may have dropped the old pages already */
    return (int)result;
}
