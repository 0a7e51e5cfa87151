/* The hooks here run on any thread and in signal handlers, so they take no lock. As with the
 * counters, increments that race may be lost; the lists stay whole. */
#include "values.h"

#include "image.h"
#include "store/memory.h"
#include "store/store.h"

#include <stdlib.h>

enum { DEFAULT_SITE_LIMIT = 24, EARLY_LIMIT = 512, KIND_MEMORY_SIZE = 1 };

static struct {
    size_t heads_offset; /* in a record; 0 until the log is ready */
    struct value_node *nodes;
    unsigned site_limit;
    bool overflowed;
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
    return slot_plan.counters - slot_plan.log;
}

static uint32_t used_nodes(void)
{
    return log_length(value_log.nodes, slot_plan.value_capacity);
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
    if (used_nodes() < slot_plan.value_capacity) {
        uint32_t number = __atomic_add_fetch(last, 1, __ATOMIC_RELAXED);
        if (number < slot_plan.value_capacity) {
            value_log.nodes[number].next = 0;
            return &value_log.nodes[number];
        }
    }
    value_log.overflowed = true;
    return NULL;
}

static struct value_node *next_node(const struct value_node *node)
{
    uint32_t next = __atomic_load_n(&node->next, __ATOMIC_RELAXED);
    return next ? &value_log.nodes[next] : NULL;
}

/* A value that the site's list lacks. A full list wears its rarest value down and then replaces it,
 * as LLVM's runtime does, so that both give the same profile. */
__attribute__((noinline)) static void add_new_value(uint64_t value, uint8_t *record, uint32_t site,
                                                    uint64_t count)
{
    if (site >= record_site_total(record))
        return;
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

bool values_start(void)
{
    if (module.site_count == 0)
        return true;
    const char *text = secure_getenv("LLVM_VP_MAX_NUM_VALS_PER_SITE");
    unsigned long limit = text && *text ? strtoul(text, NULL, 10) : DEFAULT_SITE_LIMIT;
    value_log.site_limit = limit - 1 < SITE_VALUE_LIMIT ? (unsigned)limit : SITE_VALUE_LIMIT;
    value_log.nodes = take_pages(log_size());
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

/* Publishes what the slot's last process left in its log, and empties the log. */
static void clear_log(uint8_t *image)
{
    struct value_node *nodes = image_log(image);
    uint32_t count = log_length(nodes, slot_plan.value_capacity);
    if (!image_log_is_published(image) && log_has_counts(nodes, count))
        image_publish(image, nodes, count);
    if (count > 1)
        memset(nodes, 0, count * sizeof *nodes);
    image_resume_log(image);
}

static int attach(const uint8_t *to, int fd, uint64_t offset)
{
    if (to)
        return store_map_over(value_log.nodes, log_size(), fd, offset + slot_plan.log);
    system_map_zeros(value_log.nodes, log_size());
    return 0;
}

/* Without their counts. */
static void copy_lists(struct value_node *to, const struct value_node *from)
{
    uint32_t count = log_length(from, slot_plan.value_capacity);
    for (uint32_t n = 1; n < count; n++) {
        struct value_node node = from[n];
        node.count = 0;
        node.next = node.next < count ? node.next : 0;
        to[n] = node;
    }
    to[0].next = count - 1;
}

int values_move(uint8_t *from, uint8_t *to, int fd, uint64_t offset)
{
    if (!value_log.nodes || (!from && !to))
        return 0;
    struct value_node *old = from ? image_log(from) : take_pages(log_size());
    if (!old)
        return -ERROR_NO_MEMORY;
    if (!from)
        memcpy(old, value_log.nodes, used_nodes() * sizeof *old);
    if (to) {
        clear_log(to);
        copy_lists(image_log(to), old);
    }
    int error = attach(to, fd, offset);
    if (!to || error || log_length(old, slot_plan.value_capacity) > used_nodes())
        copy_lists(value_log.nodes, old);
    for (uint32_t n = 1, count = log_length(old, slot_plan.value_capacity); n < count; n++) {
        uint64_t moved = __atomic_exchange_n(&old[n].count, 0, __ATOMIC_RELAXED);
        __atomic_fetch_add(&value_log.nodes[n].count, moved, __ATOMIC_RELAXED);
    }
    if (!from)
        return_pages(old, log_size());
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

int values_restart(uint8_t *to, int fd, uint64_t offset)
{
    if (!value_log.nodes)
        return 0;
    forget_remembered();
    if (used_nodes() > 1) {
        clear_heads((struct value_node **)module.heads.start, module.heads.size / sizeof(void *));
        system_map_zeros(value_log.spare_heads, module.site_count * sizeof(void *));
    }
    if (to)
        clear_log(to);
    return attach(to, fd, offset);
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

bool values_commit(uint8_t *image, bool remember)
{
    uint32_t count = value_log.nodes ? used_nodes() : 0;
    if (!log_has_counts(value_log.nodes, count))
        return true;
    struct value_node *copy = take_pages(count * sizeof *copy);
    if (!copy)
        return false;
    memcpy(copy, value_log.nodes, count * sizeof *copy);
    enum publishing result = image ? image_publish(image, copy, count) : PUBLISHED;
    for (uint32_t n = 1; n < count && result != NOT_PUBLISHED; n++) {
        uint64_t *live = &value_log.nodes[n].count, now = __atomic_load_n(live, __ATOMIC_RELAXED);
        *live = now > copy[n].count ? now - copy[n].count : 0;
    }
    if (image)
        image_resume_log(image);
    if (remember && result != NOT_PUBLISHED)
        remember_nodes(copy, count);
    return_pages(copy, count * sizeof *copy);
    return result == PUBLISHED && !value_log.overflowed;
}

void values_reset(void)
{
    if (!value_log.nodes)
        return;
    forget_remembered();
    for (uint32_t n = 1, count = used_nodes(); n < count; n++)
        value_log.nodes[n].count = 0;
}

size_t values_write_packed(uint8_t *image)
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
    size_t size = image_write_packed(image, nodes, 2 * count);
    return_pages(nodes, 2 * half);
    return size;
}

void values_release(void)
{
    /* Zeros, and not a hole: at exit, other threads may still be counting. */
    values_restart(NULL, 0, 0);
}
