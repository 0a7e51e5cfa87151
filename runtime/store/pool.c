/* Processes share a pool without waiting for each other. A slot is claimed by locking its first
 * byte, which works past the end of the file too; the claimant then grows the file to hold it. */
#include "pool.h"

#include "system.h"

enum { NAME_LIMIT = 256 };
enum { SLOT_LIMIT = 1 << 22 }; /* as many as Linux has process ids */

static uint64_t whole_pages(uint64_t size)
{
    return (size + POOL_ALIGNMENT - 1) & ~(uint64_t)(POOL_ALIGNMENT - 1);
}

static void describe(const struct pool *pool, struct pool_header *header)
{
    header->magic = POOL_MAGIC;
    header->version = POOL_VERSION;
    header->reserved = header->head_size = header->unused = 0;
    for (unsigned i = 0; i < POOL_PIECE_LIMIT; i++)
        header->head_size += pool->head[i].size;
    header->slots_offset = whole_pages(sizeof *header + header->head_size);
    header->slot_size = pool->slot_size;
    header->slot_stride = whole_pages(pool->slot_size);
    header->slot_count = 1;
}

static int fill_new_file(const void *context, int fd)
{
    const struct pool *pool = context;
    struct pool_header header;
    describe(pool, &header);
    int error = store_reserve(fd, 0, pool_slot_offset(&header, 1));
    if (!error)
        error = store_write(fd, &header, sizeof header, 0);
    uint64_t offset = sizeof header;
    for (unsigned i = 0; i < POOL_PIECE_LIMIT && !error; i++) {
        error = store_write(fd, pool->head[i].data, pool->head[i].size, offset);
        offset += pool->head[i].size;
    }
    return error;
}

static bool has_identity(struct pool *pool, int fd)
{
    const char *identity = pool->head[0].data;
    char *chunk = pool->store.other;
    for (uint64_t done = 0; done < pool->identity_size;) {
        uint64_t size = pool->identity_size - done;
        size = size < sizeof pool->store.other ? size : sizeof pool->store.other;
        if (store_read(fd, chunk, size, sizeof(struct pool_header) + done) != 0)
            return false;
        for (uint64_t i = 0; i < size; i++)
            if (chunk[i] != identity[done++])
                return false;
    }
    return true;
}

/* Reads the header. Returns why the file cannot be used, or NULL. */
static const char *examine(struct pool *pool, int fd, struct pool_header *found)
{
    struct pool_header wanted;
    describe(pool, &wanted);
    if (store_read(fd, found, sizeof *found, 0) != 0 || found->magic != POOL_MAGIC ||
        found->version != POOL_VERSION || !pool_header_is_sound(found))
        return "the file is damaged, or is not a profile of this kind";
    struct system_status status;
    if (system_status(fd, &status) != 0 || pool_is_cut(found, status.size))
        return "the file has been cut short";
    if (found->head_size != wanted.head_size || found->slot_size != wanted.slot_size ||
        !has_identity(pool, fd))
        return "the file is the profile of another binary";
    return NULL;
}

static int raise_slot_count(int fd, uint64_t count)
{
    long mapped = system_map_file(NULL, sizeof(struct pool_header), fd, 0);
    if (mapped < 0)
        return (int)mapped;
    struct pool_header *header = (struct pool_header *)mapped;
    raise_shared_word(&header->slot_count, count);
    system_unmap(header, sizeof *header);
    return 0;
}

static int claim_slot(struct pool *pool, int fd, const struct pool_header *header, uint64_t index)
{
    uint64_t offset = pool_slot_offset(header, index);
    int error = store_lock(fd, offset, 1);
    if (error)
        return error;
    struct pool_slot slot;
    if (store_read(fd, &slot, sizeof slot, offset) != 0 || slot.started == 0) {
        error = store_reserve(fd, offset, header->slot_stride);
        if (!error)
            error = raise_slot_count(fd, index + 1);
    } else if (store_slot_is_owned(&slot)) {
        error = -ERROR_BUSY;
    }
    if (!error)
        error = store_map_over(pool->slot, header->slot_stride, fd, offset);
    if (error)
        store_unlock(fd, offset, 1);
    else
        store_slot_start(pool->slot);
    return error;
}

static int claim_free_slot(struct pool *pool, int fd, const struct pool_header *header)
{
    /* A stranger's lock on the whole file would make every slot look busy. */
    enum { SLOTS_BEING_ADDED_LIMIT = 4096 };
    uint64_t end = header->slot_count + SLOTS_BEING_ADDED_LIMIT;
    int error = -ERROR_BUSY;
    for (uint64_t index = 0; error == -ERROR_BUSY && index < end && index < SLOT_LIMIT; index++)
        error = claim_slot(pool, fd, header, index);
    return error;
}

/* Reads the name in a sound file of this kind. False unless it differs from the pool's own. */
static bool read_other_name(const struct pool *pool, int fd, const char *own, char name[NAME_LIMIT])
{
    struct {
        struct pool_header header;
        uint64_t kind;
    } start;
    if (store_read(fd, &start, sizeof start, 0) != 0 || start.header.magic != POOL_MAGIC ||
        start.kind != *(const uint64_t *)pool->head[0].data ||
        store_read(fd, name, NAME_LIMIT, sizeof start.header + pool->identity_size) != 0)
        return false;
    bool differs = false;
    for (unsigned i = 0; i < NAME_LIMIT && name[i] != '/'; i++) {
        differs = differs || name[i] != own[i];
        if (!name[i])
            return differs && i > 0;
    }
    return false;
}

/* Returns whether `path` should be opened again. */
static bool share_name(struct pool *pool, int fd)
{
    const char *own = (const char *)pool->head[0].data + pool->identity_size;
    char other[NAME_LIMIT];
    return pool->is_named && read_other_name(pool, fd, own, other) &&
           (store_add_name_to_path(&pool->store, own, !pool->is_library) ||
            store_add_name_to_file(&pool->store, fd, other) == 0 ||
            store_add_name_to_path(&pool->store, own, false));
}

static int join(struct pool *pool)
{
    unsigned attempts = 0;
    do {
        int fd = store_open(&pool->store, fill_new_file, pool);
        if (fd < 0)
            return fd;
        struct pool_header header;
        const char *problem = examine(pool, fd, &header);
        int error = !problem               ? claim_free_slot(pool, fd, &header)
                    : share_name(pool, fd) ? 0
                                           : store_set_aside(&pool->store, fd, problem);
        system_close(fd);
        if (error || !problem)
            return error;
    } while (store_pause(&attempts));
    return -ERROR_BUSY;
}

bool pool_open(struct pool *pool)
{
    int error = join(pool);
    if (error)
        store_warn(&pool->store, "cannot write the profile", error, "this run is not counted",
                   NULL);
    pool->opened = pool->owns_slot = !error;
    return pool->opened;
}

void pool_fork_child(struct pool *pool)
{
    if (!pool->opened)
        return;
    store_renew_path(&pool->store);
    int error = join(pool);
    pool->owns_slot = !error;
    if (!error)
        return;
    pool_share_with_parent(pool);
    store_warn(&pool->store, "cannot write a forked child's profile", error,
               "it shares its parent's counters", NULL);
}

void pool_share_with_parent(struct pool *pool)
{
    pool->owns_slot = false;
    if (pool->opened)
        increment_shared_word(&pool->slot->sharers);
}

void pool_finish(struct pool *pool)
{
    if (pool->owns_slot)
        store_slot_release(pool->slot);
    pool->owns_slot = false;
}
