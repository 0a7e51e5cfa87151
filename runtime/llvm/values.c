/* The hooks here run on any thread and in signal handlers, so they take no lock. As with the
 * counters, increments that race may be lost; the lists stay whole. */
#include "values.h"

#include "image.h"
#include "store/memory.h"
#include "store/page.h"
#include "store/store.h"

#include <stdlib.h>
#include <time.h>

enum { DEFAULT_SITE_LIMIT = 24, EARLY_LIMIT = 512, KIND_MEMORY_SIZE = 1, NODE_LIMIT = 1 << 25 };

static struct {
    size_t heads_offset; /* in a record; 0 until the log is ready */
    struct value_node *nodes;
    uint32_t node_limit; /* of the address range */
    uint32_t growth_at;  /* the number of nodes at which `grow` is called */
    size_t mapped_size;
    bool (*grow)(void);
    unsigned site_limit;
    bool overflowed, is_moving;
    struct value_node **spare_heads; /* for objects built with -vp-static-alloc=false */
    struct value_node *remembered;   /* committed since the last reset; may be NULL */
} value_log;

/* Other modules' constructors can call into this one before its own have run. */
static struct early_value {
    uint64_t value, count;
    uint8_t *record;
    uint32_t site;
} early_values[EARLY_LIMIT];
static unsigned early_count;

static size_t log_size(void)
{
    return round_up(value_log.node_limit * sizeof(struct value_node), LARGEST_PAGE);
}

static uint32_t used_nodes(void)
{
    return log_length(value_log.nodes, value_log.node_limit);
}

size_t values_used(void)
{
    return value_log.nodes ? used_nodes() : 0;
}

__attribute__((noinline)) static void keep_for_later(uint64_t value, uint8_t *record, uint32_t site,
                                                     uint64_t count)
{
    unsigned used = __atomic_load_n(&early_count, __ATOMIC_RELAXED);
    if (used == EARLY_LIMIT)
        return;
    for (struct early_value *early = early_values; early < early_values + used; early++) {
        if (early->value == value && early->record == record && early->site == site) {
            early->count += count;
            return;
        }
    }
    early_values[used] = (struct early_value){value, count, record, site};
    __atomic_store_n(&early_count, used + 1, __ATOMIC_RELAXED);
}

static bool is_size_site(const uint8_t *record, uint32_t site)
{
    return site - record_site_count(record, 0) < record_site_count(record, KIND_MEMORY_SIZE);
}

/* The count goes last, so that a kill cannot give it to another value. */
static void fill_node(struct value_node *node, const uint8_t *record, uint32_t site,
                      unsigned position, struct value_pair seen)
{
    __atomic_store_n(&node->count, 0, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    node->value = seen.key;
    node->key = is_size_site(record, site) ? seen.key : module_key_of(seen.key, position);
    node->site = module.first_sites[module_record_index(record)] + site;
    __atomic_store_n(&node->count, seen.count, __ATOMIC_RELEASE);
}

static struct value_node *new_node(void)
{
    uint32_t *last = &value_log.nodes[0].next;
    if (used_nodes() < value_log.node_limit) {
        uint32_t number = __atomic_add_fetch(last, 1, __ATOMIC_RELAXED);
        if (number < value_log.node_limit) {
            value_log.nodes[number].next = 0;
            return &value_log.nodes[number];
        }
    }
    value_log.overflowed = true;
    return NULL;
}

/* A list only leads upwards, and stays in the log, even if another program overwrites the file. */
static struct value_node *next_node(const struct value_node *node)
{
    uint32_t next = __atomic_load_n(&node->next, __ATOMIC_RELAXED);
    return next<value_log.node_limit && & value_log.nodes[next]> node ? &value_log.nodes[next]
                                                                      : NULL;
}

/* Nodes that were added while the log moves would be lost. The wait is bounded, as the thread that
 * moves it can get here too if the program has its own memcpy. */
static void make_room(void)
{
    enum { WAIT_LIMIT = 2000 };
    if (used_nodes() >= value_log.growth_at && value_log.grow() &&
        used_nodes() >= value_log.growth_at)
        value_log.growth_at = UINT32_MAX;
    for (unsigned i = 0; i < WAIT_LIMIT && __atomic_load_n(&value_log.is_moving, __ATOMIC_ACQUIRE);
         i++)
        SYSTEM_CALL(CALL_NANOSLEEP, &(struct timespec){.tv_nsec = 1000});
}

/* A value that the site's list lacks. A full list wears its rarest value down and then replaces it,
 * as LLVM's runtime does, so that both give the same profile. */
__attribute__((noinline)) static void add_new_value(uint64_t value, uint8_t *record, uint32_t site,
                                                    uint64_t count)
{
    if (site >= record_site_total(record))
        return;
    make_room();
    struct value_node ***heads = (struct value_node ***)(record + value_log.heads_offset);
    if (!*heads)
        *heads = value_log.spare_heads + module.first_sites[module_record_index(record)];
    struct value_node **head = *heads + site, *last = NULL, *rarest = *head;
    unsigned length = 0, rarest_position = 0;
    for (struct value_node *node = rarest; node; node = next_node(node), length++) {
        last = node;
        if (node->count < rarest->count) {
            rarest = node;
            rarest_position = length;
        }
    }
    struct value_pair seen = {value, count};
    if (rarest && length >= value_log.site_limit) {
        uint64_t rarest_count = __atomic_load_n(&rarest->count, __ATOMIC_RELAXED);
        if (rarest_count > count)
            rarest->count = rarest_count - count;
        else
            fill_node(rarest, record, site, rarest_position, seen);
        return;
    }
    /* If two threads extend one list, a node stays unlinked. It is published all the same. */
    struct value_node *node = new_node();
    if (!node)
        return;
    fill_node(node, record, site, length, seen);
    if (last && last < node)
        __atomic_store_n(&last->next, (uint32_t)(node - value_log.nodes), __ATOMIC_RELEASE);
    else if (!last)
        __atomic_store_n(head, node, __ATOMIC_RELEASE);
}

static inline void count_value(uint64_t value, uint8_t *record, uint32_t site, uint64_t count)
{
    size_t heads_offset = value_log.heads_offset;
    if (__builtin_expect(heads_offset == 0, 0)) {
        keep_for_later(value, record, site, count);
        return;
    }
    struct value_node **heads = *(struct value_node ***)(record + heads_offset);
    for (struct value_node *node = heads ? heads[site] : NULL; node; node = next_node(node)) {
        if (__builtin_expect(node->value == value, 1)) {
            node->count += count;
            return;
        }
    }
    add_new_value(value, record, site, count);
}

void __llvm_profile_instrument_target(uint64_t value, void *record, uint32_t site)
{
    count_value(value, record, site, 1);
}

void __llvm_profile_instrument_target_value(uint64_t value, void *record, uint32_t site,
                                            uint64_t count)
{
    if (count)
        count_value(value, record, site, count);
}

/* Small sizes and powers of two stand for themselves; each range between them has one value. */
void __llvm_profile_instrument_memop(uint64_t size, void *record, uint32_t site)
{
    enum { LARGEST_EXACT = 8, LARGEST_POWER = 512 };
    if (size > LARGEST_POWER)
        size = LARGEST_POWER + 1;
    else if (size > LARGEST_EXACT && (size & (size - 1)))
        size = (UINT64_C(1) << (63 - __builtin_clzll(size))) + 1;
    count_value(size, record, site, 1);
}

void values_add(uint8_t *record, uint32_t site, struct value_pair pair)
{
    uint64_t value = is_size_site(record, site) ? pair.key : module_address_of(pair.key);
    __llvm_profile_instrument_target_value(value, record, site, pair.count);
}

bool values_start(bool (*grow)(void))
{
    if (module.site_count == 0)
        return true;
    const char *text = secure_getenv("LLVM_VP_MAX_NUM_VALS_PER_SITE");
    unsigned long limit = text && *text ? strtoul(text, NULL, 10) : DEFAULT_SITE_LIMIT;
    value_log.site_limit = limit - 1 < SITE_VALUE_LIMIT ? (unsigned)limit : SITE_VALUE_LIMIT;
    value_log.grow = grow;
    value_log.growth_at = UINT32_MAX;
    /* Address space for every site's full list, and for the nodes that racing threads duplicate. */
    size_t most = module.site_count * value_log.site_limit + slot_plan.value_capacity;
    value_log.node_limit = (uint32_t)(most < NODE_LIMIT ? most : NODE_LIMIT);
    while (!(value_log.nodes = take_pages(log_size())) &&
           value_log.node_limit / 2 >= slot_plan.value_capacity)
        value_log.node_limit /= 2;
    value_log.spare_heads = take_pages(module.site_count * sizeof(void *));
    if (!value_log.nodes || !value_log.spare_heads) {
        value_log.nodes = NULL;
        return false;
    }
    __atomic_store_n(&value_log.heads_offset, module.shape.heads, __ATOMIC_RELEASE);
    for (const struct early_value *early = early_values; early < early_values + early_count;
         early++)
        __llvm_profile_instrument_target_value(early->value, early->record, early->site,
                                               early->count);
    return true;
}

/* Maps the slot's log, and gives the rest of the first `used` nodes private, zeroed memory. */
static int attach(const struct slot *to, int fd, uint32_t used)
{
    size_t end = round_up(used * sizeof(struct value_node), LARGEST_PAGE);
    end = end > value_log.mapped_size ? end : value_log.mapped_size;
    size_t size = to->image ? to->plan.counters - to->plan.log : 0;
    size = size < log_size() ? size : log_size();
    int error = size ? store_map_over(value_log.nodes, size, fd, to->offset + to->plan.log) : 0;
    if (end > size)
        system_map_zeros((uint8_t *)value_log.nodes + size, end - size);
    value_log.mapped_size = error ? 0 : size;
    value_log.growth_at = value_log.mapped_size ? (uint32_t)to->plan.value_capacity : UINT32_MAX;
    return error;
}

/* Without their counts. */
static void copy_lists(struct value_node *to, const struct value_node *from, uint32_t first,
                       uint32_t end)
{
    for (uint32_t n = first; n < end; n++) {
        struct value_node node = from[n];
        node.count = 0;
        to[n] = node;
    }
}

static uint32_t nodes_in(const struct slot *slot, uint32_t count)
{
    size_t capacity = slot->image ? slot->plan.value_capacity : 0;
    return capacity < count ? (uint32_t)capacity : count;
}

static int move_nodes(const struct slot *from, const struct slot *to, int fd)
{
    uint32_t count = used_nodes(), in_old = value_log.mapped_size ? nodes_in(from, count) : 0;
    struct value_node *copy = take_pages(count * sizeof *copy);
    if (!copy)
        return -ERROR_NO_MEMORY;
    memcpy(copy, value_log.nodes, count * sizeof *copy);
    if (to->image)
        copy_lists(image_log(to->image), copy, 0, nodes_in(to, count));
    int error = attach(to, fd, count);
    copy_lists(value_log.nodes, copy, error ? 0 : nodes_in(to, count), count);
    /* The old slot also has what other threads have counted since the copy. */
    for (uint32_t n = 1; n < count; n++) {
        struct value_node *old = n < in_old ? &image_log(from->image)[n] : &copy[n];
        uint64_t moved = __atomic_exchange_n(&old->count, 0, __ATOMIC_RELAXED);
        __atomic_fetch_add(&value_log.nodes[n].count, moved, __ATOMIC_RELAXED);
    }
    return_pages(copy, count * sizeof *copy);
    return error;
}

int values_move(const struct slot *from, const struct slot *to, int fd)
{
    if (!value_log.nodes || (!from->image && !to->image))
        return 0;
    __atomic_store_n(&value_log.is_moving, true, __ATOMIC_SEQ_CST);
    int error = move_nodes(from, to, fd);
    __atomic_store_n(&value_log.is_moving, false, __ATOMIC_RELEASE);
    return error;
}

static void forget_remembered(void)
{
    return_pages(value_log.remembered, log_size());
    value_log.remembered = NULL;
}

static void clear_heads(struct value_node **heads, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (heads[i])
            heads[i] = NULL;
}

int values_restart(const struct slot *to, int fd)
{
    if (!value_log.nodes)
        return 0;
    forget_remembered();
    if (used_nodes() > 1) {
        clear_heads((struct value_node **)module.heads.start, module.heads.size / sizeof(void *));
        system_map_zeros(value_log.spare_heads, module.site_count * sizeof(void *));
    }
    return attach(to, fd, used_nodes());
}

static void remember_nodes(const struct value_node *nodes, uint32_t count)
{
    if (!value_log.remembered)
        value_log.remembered = take_pages(log_size());
    for (uint32_t n = 1; value_log.remembered && n < count; n++) {
        struct value_node *kept = &value_log.remembered[n];
        uint64_t earlier = kept->key == nodes[n].key ? kept->count : 0;
        *kept = nodes[n];
        kept->count += earlier;
    }
}

enum publishing values_commit(uint8_t *image, bool remember, bool may_drop)
{
    uint32_t count = value_log.nodes ? used_nodes() : 0;
    if (!log_has_counts(value_log.nodes, count))
        return PUBLISHED;
    struct value_node *copy = take_pages(count * sizeof *copy);
    if (!copy)
        return NOT_PUBLISHED;
    memcpy(copy, value_log.nodes, count * sizeof *copy);
    enum publishing result = image_publish(image, copy, count, may_drop);
    bool is_done = result == PUBLISHED || result == PUBLISHED_SOME;
    for (uint32_t n = 1; n < count && is_done; n++) {
        uint64_t *live = &value_log.nodes[n].count, now = __atomic_load_n(live, __ATOMIC_RELAXED);
        *live = now > copy[n].count ? now - copy[n].count : 0;
    }
    image_resume_log(image);
    if (remember && is_done)
        remember_nodes(copy, count);
    return_pages(copy, count * sizeof *copy);
    return result == PUBLISHED && value_log.overflowed ? PUBLISHED_SOME : result;
}

void values_reset(void)
{
    if (!value_log.nodes)
        return;
    forget_remembered();
    for (uint32_t n = 1, count = used_nodes(); n < count; n++)
        value_log.nodes[n].count = 0;
}

size_t values_write_packed(uint8_t *image, const struct plan *plan, bool *dropped)
{
    uint32_t count = value_log.nodes ? used_nodes() : 0;
    size_t half = count * sizeof(struct value_node);
    struct value_node *nodes = take_pages(2 * half);
    if (!nodes)
        return 0;
    if (count)
        memcpy(nodes, value_log.nodes, half);
    if (value_log.remembered)
        memcpy(nodes + count, value_log.remembered, half);
    size_t size = image_write_packed(image, plan, nodes, 2 * count, dropped);
    *dropped |= value_log.overflowed;
    return_pages(nodes, 2 * half);
    return size;
}

bool values_hold(uintptr_t address)
{
    return address - (uintptr_t)value_log.nodes < value_log.mapped_size;
}

void values_unmap(void)
{
    if (value_log.mapped_size)
        system_map_zeros(value_log.nodes, value_log.mapped_size);
    value_log.growth_at = UINT32_MAX;
}
