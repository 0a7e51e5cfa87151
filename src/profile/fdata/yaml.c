/* Sums YAML profiles, and converts them for viewing. */
#include "profile/fdata/yaml.h"

#include "base/sort.h"

struct table index_yaml_functions(const struct yaml_profile *profile)
{
    struct table ids = {0};
    for (uint32_t i = 0; i < profile->functions.count; i++)
        table_intern(&ids, profile->functions.items[i].id, i);
    return ids;
}

/* One of the two profiles that make a new sum. */
struct addend {
    const struct yaml_profile *profile;
    uint64_t weight;
    struct table ids;
    uint32_t *new_index; /* for each function */
};

struct adder {
    struct yaml_profile sum;
    struct addend addends[2];
    struct table places; /* of the calls and successors of the sum's last block */
};

static void add_weighted(uint64_t *sum, uint64_t count, const struct addend *from)
{
    *sum = add_saturating(*sum, multiply_saturating(count, from->weight));
}

static const char *keep(struct yaml_profile *sum, const char *text)
{
    return text ? arena_string(&sum->strings, text, strlen(text)) : NULL;
}

/* Returns the name of a function that the profiles disagree about, or NULL. */
static const char *list_functions(struct adder *a, struct addend *from, struct table *names)
{
    for (size_t i = 0; i < from->profile->functions.count; i++) {
        const struct yaml_function *function = &from->profile->functions.items[i];
        uint32_t count = (uint32_t)a->sum.functions.count;
        uint32_t index =
            table_intern(names, hash_bytes(function->name, strlen(function->name)), count);
        VECTOR_RESERVE(&a->sum.functions, count + 1);
        if (index == count)
            VECTOR_PUSH(&a->sum.functions,
                        (struct yaml_function){keep(&a->sum, function->name), index + 1,
                                               function->hash, .all_blocks = function->all_blocks});
        struct yaml_function *known = &a->sum.functions.items[index];
        if (known->hash != function->hash || known->all_blocks != function->all_blocks)
            return function->name;
        add_weighted(&known->count, function->count, from);
        add_weighted(&known->outside_count, function->outside_count, from);
        from->new_index[i] = index;
    }
    return NULL;
}

/* Adds to the sum's last block. */
static void add_block(struct adder *a, const struct addend *from, const struct yaml_block *block)
{
    struct yaml_profile *sum = &a->sum;
    struct yaml_block *last = &VECTOR_LAST(&sum->blocks);
    add_weighted(&last->count, block->count, from);
    add_weighted(&last->samples, block->samples, from);
    for (uint32_t i = 0; i < block->call_count; i++) {
        const struct yaml_call *call = &from->profile->calls.items[block->first_call + i];
        uint32_t callee = call->callee ? table_find(&from->ids, call->callee) : NO_INDEX;
        uint64_t key[] = {call->offset, callee == NO_INDEX ? 0 : from->new_index[callee] + 1,
                          call->entry};
        uint32_t index =
            table_intern(&a->places, hash_bytes(key, sizeof key), (uint32_t)sum->calls.count);
        if (index == sum->calls.count)
            VECTOR_PUSH(&sum->calls, (struct yaml_call){key[0], key[1], key[2], 0, 0});
        add_weighted(&sum->calls.items[index].count, call->count, from);
        add_weighted(&sum->calls.items[index].mispredicted, call->mispredicted, from);
    }
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct yaml_successor *edge =
            &from->profile->successors.items[block->first_successor + i];
        uint32_t index = table_intern(&a->places, hash_bytes(&edge->block, sizeof edge->block),
                                      (uint32_t)sum->successors.count);
        if (index == sum->successors.count)
            VECTOR_PUSH(&sum->successors, (struct yaml_successor){edge->block, 0, 0});
        add_weighted(&sum->successors.items[index].count, edge->count, from);
        add_weighted(&sum->successors.items[index].mispredicted, edge->mispredicted, from);
    }
    last->call_count = (uint32_t)sum->calls.count - last->first_call;
    last->successor_count = (uint32_t)sum->successors.count - last->first_successor;
}

static void add_blocks(struct adder *a)
{
    struct listed_block {
        uint64_t key; /* the new function, then the block's number */
        const struct addend *from;
        const struct yaml_block *block;
    };
    VECTOR(struct listed_block) all = {0};
    for (const struct addend *from = a->addends; from < a->addends + 2; from++) {
        for (size_t i = 0; i < from->profile->functions.count; i++) {
            const struct yaml_function *function = &from->profile->functions.items[i];
            for (uint32_t k = 0; k < function->block_count; k++) {
                const struct yaml_block *block =
                    &from->profile->blocks.items[function->first_block + k];
                VECTOR_PUSH(&all, (struct listed_block){(uint64_t)from->new_index[i] << 32 |
                                                            (uint32_t)block->number,
                                                        from, block});
            }
        }
    }
    VECTOR_SORT_BY_KEY(&all);
    struct yaml_profile *sum = &a->sum;
    for (size_t i = 0; i < all.count; i++) {
        const struct yaml_block *block = all.items[i].block;
        struct yaml_function *function = &sum->functions.items[all.items[i].key >> 32];
        if (i == 0 || all.items[i].key != all.items[i - 1].key) {
            if (function->block_count++ == 0)
                function->first_block = (uint32_t)sum->blocks.count;
            VECTOR_PUSH(&sum->blocks,
                        (struct yaml_block){block->number, block->insn_count, block->hash,
                                            .first_call = (uint32_t)sum->calls.count,
                                            .first_successor = (uint32_t)sum->successors.count,
                                            .has_hash = block->has_hash});
            table_free(&a->places);
        }
        add_block(a, all.items[i].from, block);
    }
    table_free(&a->places);
    VECTOR_FREE(&all);
}

bool yaml_profile_add(struct yaml_profile *sum, const struct yaml_profile *part, uint64_t weight,
                      const char *path, struct error *err)
{
    const struct yaml_profile *first = sum->functions.count ? sum : part;
    if (first->has_samples != part->has_samples || first->is_depth_first != part->is_depth_first ||
        first->has_old_hashes != part->has_old_hashes)
        return FAIL(
            err, path, "merge only profiles that were made in the same way",
            "its profile-flags, dfs-order or hash-func differ from those of an earlier input");
    struct adder a = {.sum = {.has_samples = part->has_samples,
                              .is_depth_first = part->is_depth_first,
                              .has_old_hashes = part->has_old_hashes},
                      .addends = {{sum, .weight = 1}, {part, .weight = weight}}};
    a.sum.binary_name = keep(&a.sum, first->binary_name);
    a.sum.build_id = keep(&a.sum, first->build_id);
    a.sum.event = keep(&a.sum, first->event);
    struct table names = {0};
    const char *changed = NULL;
    for (struct addend *from = a.addends; from < a.addends + 2; from++) {
        from->ids = index_yaml_functions(from->profile);
        from->new_index = ALLOCATE(uint32_t, from->profile->functions.count);
        changed = changed ?: list_functions(&a, from, &names);
    }
    bool ok =
        !changed || FAIL(err, path, "merge only the profiles of one build",
                         "its function %.200s differs from that of an earlier input", changed);
    if (ok)
        add_blocks(&a);
    for (struct addend *from = a.addends; from < a.addends + 2; from++) {
        table_free(&from->ids);
        free(from->new_index);
    }
    table_free(&names);
    yaml_profile_free(ok ? sum : &a.sum);
    if (ok)
        *sum = a.sum;
    return ok;
}

static void add_entry(struct fdata *sum, struct fdata_key key, uint64_t count)
{
    if (count > 0)
        fdata_add_counts(sum, fdata_intern_entry(sum, key), (struct fdata_counts){count, 0}, 1);
}

void yaml_profile_to_fdata(const struct yaml_profile *profile, const char *path, struct fdata *sum)
{
    struct table ids = index_yaml_functions(profile);
    uint32_t *symbols = ALLOCATE(uint32_t, profile->functions.count),
             outside = fdata_intern_outside(sum);
    for (size_t i = 0; i < profile->functions.count; i++)
        symbols[i] = fdata_intern_name(sum, profile->functions.items[i].name, 0);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct yaml_function *function = &profile->functions.items[i];
        uint32_t own = symbols[i];
        add_entry(sum, (struct fdata_key){0, 0, outside, own},
                  profile->has_samples ? 0 : function->outside_count);
        for (uint32_t k = 0; k < function->block_count; k++) {
            const struct yaml_block *block = &profile->blocks.items[function->first_block + k];
            uint64_t from = yaml_block_offset(block);
            add_entry(sum, (struct fdata_key){from, from, own, own},
                      profile->has_samples ? block->samples : 0);
            for (uint32_t c = 0; c < block->call_count && !profile->has_samples; c++) {
                const struct yaml_call *call = &profile->calls.items[block->first_call + c];
                uint32_t callee = table_find(&ids, call->callee);
                add_entry(sum,
                          (struct fdata_key){from + call->offset, 0, own,
                                             callee == NO_INDEX ? outside : symbols[callee]},
                          call->count);
            }
            for (uint32_t s = 0; s < block->successor_count && !profile->has_samples; s++) {
                const struct yaml_successor *edge =
                    &profile->successors.items[block->first_successor + s];
                uint32_t target = find_yaml_block(profile, function, edge->block);
                if (target != NO_INDEX)
                    add_entry(sum,
                              (struct fdata_key){
                                  from,
                                  yaml_block_offset(
                                      &profile->blocks.items[function->first_block + target]),
                                  own, own},
                              edge->count);
            }
        }
    }
    fdata_add_heading(sum, (struct fdata_heading){profile->has_samples, .event = "", .path = path});
    table_free(&ids);
    free(symbols);
}

uint32_t find_yaml_block(const struct yaml_profile *profile, const struct yaml_function *function,
                         uint64_t number)
{
    if (function->block_count == 0)
        return NO_INDEX;
    const struct yaml_block *blocks = profile->blocks.items + function->first_block;
    size_t index = COUNT_BELOW(blocks, function->block_count, number);
    return index < function->block_count && blocks[index].number == number ? (uint32_t)index
                                                                           : NO_INDEX;
}

void yaml_profile_free(struct yaml_profile *profile)
{
    VECTOR_FREE(&profile->functions);
    VECTOR_FREE(&profile->blocks);
    VECTOR_FREE(&profile->calls);
    VECTOR_FREE(&profile->successors);
    arena_free(&profile->strings);
    *profile = (struct yaml_profile){0};
}
