#include "contexts.h"

#include "blocks.h"

enum { FIRST_THREAD = 1 };

/* 0 if there is no room. A new stack adds a run of nodes, each the callee of the one before. Those
 * are found by their position, which keeps most nodes out of the hash table. */
static uint32_t intern_node(uint32_t caller, uint32_t frame)
{
    const uint64_t item = caller | (uint64_t)frame << 32;
    if (caller + 1 == process->record->counts[EXTENT_NODES]) {
        uint64_t *place = table_next_item(EXTENT_NODES);
        if (!place)
            return 0;
        *place = item;
        return table_add_item(EXTENT_NODES);
    }
    if (*(const uint64_t *)table_item(EXTENT_NODES, caller + 1) == item)
        return caller + 1;
    return table_intern_item(&process->nodes, item, EXTENT_NODES, &item, 1);
}

/* New contexts tend to come in runs that share most of their stack. */
static uint32_t intern_stack(const uint32_t *frames, unsigned depth)
{
    uint32_t node = 0;
    for (unsigned i = 0; i < depth; i++) {
        uint32_t frame = frames[depth - 1 - i];
        if (i >= process->last_depth || process->last_frames[i] != frame) {
            process->last_depth = i;
            process->last_frames[i] = frame;
            process->last_nodes[i] = intern_node(node, frame);
            if (!process->last_nodes[i])
                return 0;
            process->last_depth++;
        }
        node = process->last_nodes[i];
    }
    return node;
}

/* Another thread's context for the stack, or 0. If there is none, later threads will find
 * `context`. The first thread's contexts need no second key, so a process with one thread pays
 * nothing. */
static uint32_t find_earlier(uint64_t stack_hash, uint32_t thread, uint32_t context)
{
    uint64_t key = context_key(stack_hash, 0);
    if (thread == FIRST_THREAD)
        return process->thread_count > 1 ? context_with_key(key) : 0;
    uint32_t earlier =
        context_with_key(key) ?: context_with_key(context_key(stack_hash, FIRST_THREAD + 1));
    if (earlier || !hash_table_reserve(&process->contexts, sizeof(struct known_index), true))
        return earlier;
    bool found;
    struct known_index *entry = hash_table_find(process->contexts, sizeof *entry, key, &found);
    entry->index = context;
    __atomic_store_n(&entry->key, key, __ATOMIC_RELEASE);
    process->contexts->count++;
    return 0;
}

uint32_t add_context(const uint32_t *frames, unsigned depth, uint64_t stack_hash, uint32_t thread)
{
    spin_lock(&process->lock);
    uint32_t node = intern_stack(frames, depth), context = 0, earlier = 0;
    const uint64_t head = node | (uint64_t)thread << 32;
    if (node)
        context = table_intern_item(&process->contexts, context_key(stack_hash, thread + 1ULL),
                                    EXTENT_CONTEXTS, &head, 1);
    if (context)
        earlier = find_earlier(stack_hash, thread, context);
    spin_unlock(&process->lock);
    if (earlier && earlier != context)
        blocks_share_stack(context, earlier);
    return context;
}
