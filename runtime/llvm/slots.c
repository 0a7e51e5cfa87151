/* A slot is claimed by locking its first byte. So is the end of the file, by the process that adds
 * a slot there; others wait only until its placeholder says where the next slot can start. */
#include "slots.h"

#include "inheritance.h"
#include "store/memory.h"
#include "store/page.h"

#include "store/text.h"

static const char DAMAGED[] = "the file is damaged, or is from another compiler or runtime";
static const char CUT[] = "the file has been cut short";
static const char FOREIGN[] = "the file is the profile of another binary";

/* Past every slot, and before the byte that store_set_aside locks. */
#define ALL_SLOTS (UINT64_C(1) << 61)

enum entry_kind { ENTRY_SLOT, ENTRY_PLACEHOLDER, ENTRY_END, ENTRY_BAD };

struct entry {
    enum entry_kind kind;
    uint64_t offset;
    struct slot_mark mark;
    const char *problem;
};

/* One attempt on one open file. */
struct search {
    struct store *store;
    struct claim claim;
    int fd;
    const char *problem; /* why the file cannot be used */
    struct slot *slot;
};

static uint64_t file_size(int fd)
{
    struct system_status status;
    system_status(fd, &status);
    return status.size;
}

static struct entry parse_entry(int fd, uint64_t offset)
{
    struct entry entry = {.kind = ENTRY_BAD, .offset = offset, .problem = DAMAGED};
    uint8_t start[PLACEHOLDER_SIZE] = {0};
    struct outline outline;
    SYSTEM_CALL(CALL_PREAD, fd, start, sizeof start, offset);
    if (is_all_zero(start, sizeof start)) {
        entry.kind = ENTRY_END;
        return entry;
    }
    if (!image_outline(start, &outline))
        return entry;
    if (outline.mark + sizeof entry.mark <= sizeof start)
        memcpy(&entry.mark, start + outline.mark, sizeof entry.mark);
    else if (store_read(fd, &entry.mark, sizeof entry.mark, offset + outline.mark) != 0)
        entry.problem = CUT;
    if (!is_slot_mark(&entry.mark))
        return entry;

    bool is_placeholder = entry.mark.log_offset == 0;
    if (is_placeholder && entry.mark.size == PLACEHOLDER_SIZE)
        entry.kind = ENTRY_END;
    else if (entry.mark.size < outline.values || entry.mark.size % LARGEST_PAGE)
        entry.problem = DAMAGED;
    else if (entry.mark.size > INT32_MAX || offset + entry.mark.size > file_size(fd))
        entry.problem = CUT;
    else
        entry.kind = is_placeholder ? ENTRY_PLACEHOLDER : ENTRY_SLOT;
    return entry;
}

/* A read can overlap a write, so what looks bad is read again. */
static struct entry read_entry(int fd, uint64_t offset)
{
    struct entry entry = parse_entry(fd, offset);
    for (unsigned attempts = 0; entry.kind == ENTRY_BAD && attempts < 2;) {
        store_pause(&attempts);
        entry = parse_entry(fd, offset);
    }
    return entry;
}

static bool is_entry(const struct entry *entry)
{
    return entry->kind == ENTRY_SLOT || entry->kind == ENTRY_PLACEHOLDER;
}

static struct entry next_entry(int fd, const struct entry *entry)
{
    return read_entry(fd, entry->offset + entry->mark.size);
}

/* In clock ticks since boot, which exec does not change; 0 if unknown. */
static uint64_t process_start_time(void)
{
    enum { FIELDS_AFTER_NAME = 20 };
    char path[64], text[512] = {0};
    struct text name = text_make(path, sizeof path);
    text_string(&name, "/proc/self/task/"); /* QEMU makes up /proc/self/stat */
    text_decimal(&name, system_process_id());
    text_string(&name, "/stat");
    int fd = system_open(path, 0);
    if (fd < 0)
        return 0;
    SYSTEM_CALL(CALL_PREAD, fd, text, sizeof text - 1, 0);
    system_close(fd);
    const char *at = strrchr(text, ')');
    for (unsigned field = 0; at && field < FIELDS_AFTER_NAME; field++)
        at = strchr(at + 1, ' ');
    uint64_t time = 0;
    while (at && *++at >= '0')
        time = time * 10 + (uint64_t)(*at - '0');
    return time;
}

static bool has_plain_name(const struct store *store)
{
    return !store->pooled && store->pid_count == 0;
}

enum usage { USAGE_NONE, USAGE_OVER, USAGE_CURRENT };

/* The caller has locked all slots. */
static enum usage find_usage(int fd)
{
    enum usage usage = USAGE_NONE;
    struct entry entry = read_entry(fd, 0);
    for (; is_entry(&entry); entry = next_entry(fd, &entry)) {
        if (store_slot_is_owned(&entry.mark.processes) ||
            (entry.mark.last_process == system_process_id() &&
             entry.mark.last_start_time == process_start_time()))
            return USAGE_CURRENT;
        if (entry.mark.processes.started || entry.mark.identity != module.identity)
            usage = USAGE_OVER;
    }
    return entry.kind == ENTRY_BAD ? USAGE_OVER : usage;
}

/* Whether the file is gone. */
static bool remove_if(struct store *store, int fd, enum usage usage)
{
    if (store_lock(fd, 0, ALL_SLOTS) != 0)
        return false;
    bool gone = find_usage(fd) == usage && (!store_names_file(store, fd) || !store_remove(store));
    store_unlock(fd, 0, ALL_SLOTS);
    return gone;
}

void slots_remove_if_unused(struct store *store)
{
    int fd = system_open(store->path, OPEN_READ_WRITE);
    if (fd >= 0) {
        remove_if(store, fd, USAGE_NONE);
        system_close(fd);
    }
}

/* Writes a slot's start last, and in one piece. With `skip_zeros` the place holds only zeros. */
static int write_slot(int fd, uint64_t offset, bool skip_zeros)
{
    uint8_t *image = take_pages(slot_plan.size);
    size_t used = image ? image_write_slot(image) : 0;
    size_t gap_end = module_counter_size() == 1 ? slot_plan.counters : slot_plan.tails[0];
    const size_t ranges[][2] = {
        {PLACEHOLDER_SIZE, skip_zeros ? slot_plan.log : gap_end},
        {gap_end, skip_zeros ? used : slot_plan.size},
        {0, PLACEHOLDER_SIZE},
    };
    int error = used ? 0 : -ERROR_NO_MEMORY;
    for (size_t i = 0; i < 3 && !error; i++)
        error = store_write(fd, image + ranges[i][0], ranges[i][1] - ranges[i][0],
                            offset + ranges[i][0]);
    return_pages(image, slot_plan.size);
    return error;
}

static int fill_new_file(const void *context, int fd)
{
    (void)context;
    return store_reserve(fd, 0, slot_plan.size) ?: write_slot(fd, 0, true);
}

static int write_placeholder(int fd, uint64_t offset, uint64_t size)
{
    uint8_t placeholder[PLACEHOLDER_SIZE];
    image_write_placeholder(placeholder, size);
    return store_write(fd, placeholder, sizeof placeholder, offset);
}

/* Readers pass over zeros at the end of a file, but not at its start. */
static int append_slot(int fd, uint64_t offset)
{
    if (!store_size_is_allowed(offset + slot_plan.size))
        return -ERROR_TOO_LARGE;
    uint64_t kept = offset == 0 ? PLACEHOLDER_SIZE : 0;
    int error = kept ? write_placeholder(fd, 0, kept) : 0;
    if (!error)
        error = store_reserve(fd, offset + kept, slot_plan.size - kept);
    if (!error)
        error = write_placeholder(fd, offset, slot_plan.size);
    return error ?: write_slot(fd, offset, true);
}

static bool only_zeros_follow(int fd, uint64_t offset)
{
    uint8_t chunk[1024] = {0};
    for (long size; (size = SYSTEM_CALL(CALL_PREAD, fd, chunk, sizeof chunk, offset)) > 0;) {
        if (!is_all_zero(chunk, (size_t)size))
            return false;
        offset += (uint64_t)size;
    }
    return true;
}

static int reject(struct search *search, const char *problem)
{
    search->problem = problem;
    return -ERROR_EXISTS;
}

/* Raises the capacity of slot_plan, unless the slot would become too large. */
static bool plan_for_at_least(size_t capacity)
{
    if (capacity <= slot_plan.value_capacity)
        return true;
    struct plan plan = image_plan_for(capacity <= INT32_MAX ? capacity : INT32_MAX, false);
    if (plan.size <= INT32_MAX)
        slot_plan = plan;
    return plan.size <= INT32_MAX;
}

static bool plan_for_more(void)
{
    return slot_plan.value_capacity && plan_for_at_least(VALUE_GROWTH * slot_plan.value_capacity);
}

/* Publishes what the slot's last process left in its log, and empties the log. If that does not
 * fit, the slot stays as it is for hone's reader, and the search goes on for a larger one. */
static bool clear_log(uint8_t *image)
{
    struct value_node *nodes = image_log(image);
    uint32_t count = slot_plan.value_capacity ? log_length(nodes, slot_plan.value_capacity) : 0;
    if (!image_log_is_published(image) && log_has_counts(nodes, count) &&
        image_publish(image, nodes, count, false) == NEEDS_ROOM) {
        if (plan_for_more())
            return false;
        image_publish(image, nodes, count, true);
    }
    if (count > 1)
        memset(nodes, 0, count * sizeof *nodes);
    if (count)
        image_resume_log(image);
    return true;
}

static int map_slot(struct search *search, uint64_t offset)
{
    long mapped = system_map_file(NULL, slot_plan.size, search->fd, offset);
    if (mapped < 0)
        return (int)mapped;
    uint8_t *image = (uint8_t *)mapped;
    struct slot_mark *mark = image_mark(image);
    if (search->claim.check_content && mark->processes.started && !image_is_sound(image)) {
        system_unmap(image, slot_plan.size);
        return reject(search, DAMAGED);
    }
    size_t size = slot_plan.size;
    if (!clear_log(image)) {
        system_unmap(image, size);
        return -ERROR_BUSY;
    }
    inheritance_withdraw(image);
    store_slot_start(&mark->processes);
    mark->last_process = system_process_id();
    mark->last_start_time = has_plain_name(search->store) ? process_start_time() : 0;
    *search->slot = (struct slot){image, offset, slot_plan};
    return 0;
}

static bool has_own_plan(const struct entry *entry)
{
    return entry->kind == ENTRY_SLOT && entry->mark.identity == module.identity &&
           entry->mark.size == slot_plan.size && entry->mark.log_offset == slot_plan.log &&
           entry->mark.log_capacity == slot_plan.value_capacity &&
           (entry->mark.version == SLOT_VERSION_WITH_INHERITED) == module.inherits_counts;
}

static bool could_serve(const struct entry *entry)
{
    return entry->kind == ENTRY_END || (is_entry(entry) && entry->mark.size == slot_plan.size &&
                                        (entry->kind == ENTRY_PLACEHOLDER || has_own_plan(entry)));
}

/* The entry is locked, and has been read since. */
static int take_entry(struct search *search, const struct entry *entry)
{
    int error = 0;
    if (!could_serve(entry) || store_slot_is_owned(&entry->mark.processes) ||
        !store_names_file(search->store, search->fd))
        return -ERROR_BUSY;
    if (entry->kind == ENTRY_PLACEHOLDER) /* of a process that was killed */
        error = write_slot(search->fd, entry->offset, false);
    else if (entry->kind == ENTRY_END)
        error = only_zeros_follow(search->fd, entry->offset + PLACEHOLDER_SIZE)
                    ? append_slot(search->fd, entry->offset)
                    : reject(search, DAMAGED);
    return error ?: map_slot(search, entry->offset);
}

/* Also takes on the largest value capacity that an earlier process needed. */
static int check_entries(struct search *search)
{
    struct entry entry = read_entry(search->fd, 0);
    for (; is_entry(&entry); entry = next_entry(search->fd, &entry)) {
        if (entry.kind != ENTRY_SLOT)
            continue;
        if (entry.mark.identity != module.identity && search->store->pooled)
            return reject(search, FOREIGN);
        if (entry.mark.identity == module.identity && module.site_count &&
            entry.mark.log_capacity < entry.mark.size / sizeof(struct value_node))
            plan_for_at_least(entry.mark.log_capacity);
    }
    return entry.kind == ENTRY_BAD ? reject(search, entry.problem) : 0;
}

void slots_visit_abandoned(struct store *store, void (*visit)(uint8_t *image))
{
    int fd = system_open(store->path, OPEN_READ_WRITE);
    if (fd < 0)
        return;
    for (struct entry entry = read_entry(fd, 0); is_entry(&entry); entry = next_entry(fd, &entry)) {
        if (!has_own_plan(&entry) || !entry.mark.processes.owner ||
            store_lock(fd, entry.offset, 1) != 0)
            continue;
        long mapped = system_map_file(NULL, slot_plan.size, fd, entry.offset);
        const struct pool_slot *processes =
            mapped < 0 ? NULL : &image_mark((uint8_t *)mapped)->processes;
        if (processes && processes->owner != system_process_id() && !store_slot_is_owned(processes))
            visit((uint8_t *)mapped);
        if (processes)
            system_unmap((void *)mapped, slot_plan.size);
        store_unlock(fd, entry.offset, 1);
    }
    system_close(fd);
}

/* ERROR_BUSY asks for another attempt. */
static int search_file(struct search *search)
{
    int fd = search->fd;
    if (search->claim.may_replace && has_plain_name(search->store) &&
        remove_if(search->store, fd, USAGE_OVER))
        return -ERROR_BUSY;
    int error = search->claim.check_content ? check_entries(search) : 0;
    if (error)
        return error;
    for (struct entry entry = read_entry(fd, 0);; entry = next_entry(fd, &entry)) {
        error = could_serve(&entry) ? store_lock(fd, entry.offset, 1) : -ERROR_BUSY;
        if (!error) {
            entry = read_entry(fd, entry.offset);
            error = take_entry(search, &entry);
            if (error)
                store_unlock(fd, entry.offset, 1);
        }
        if (error == -ERROR_BUSY && entry.kind == ENTRY_BAD)
            return reject(search, entry.problem);
        if (error != -ERROR_BUSY || !is_entry(&entry))
            return error;
    }
}

static int check_mapping(int fd)
{
    long mapped = system_map_file(NULL, 1, fd, 0);
    if (mapped < 0)
        return mapped == -ERROR_NO_MEMORY ? -ERROR_NO_MEMORY : -ERROR_CANNOT_MAP;
    system_unmap((void *)mapped, 1);
    return 0;
}

static int claim_with_plan(struct store *store, struct claim claim, struct slot *slot)
{
    unsigned attempts = 0;
    do {
        int fd = store_open(store, fill_new_file, NULL);
        if (fd < 0)
            return fd;
        struct search search = {.store = store, .claim = claim, .fd = fd, .slot = slot};
        int error = check_mapping(fd) ?: search_file(&search);
        if (!error)
            return fd;
        if (search.problem && claim.may_set_aside)
            error = store_set_aside(store, fd, search.problem) ?: -ERROR_BUSY;
        system_close(fd);
        if (error != -ERROR_BUSY)
            return error;
    } while (store_pause(&attempts));
    return -ERROR_BUSY;
}

int slot_claim(struct store *store, struct claim claim, struct slot *slot)
{
    struct plan old_plan = slot_plan;
    while (slot_plan.value_capacity < claim.least_values && plan_for_more())
        continue;
    int fd = claim_with_plan(store, claim, slot);
    if (fd < 0)
        slot_plan = old_plan;
    return fd;
}
