#include "profile/perf/places.h"

#include "base/random.h"

struct search {
    const struct perf_profile *profile;
    struct code_place wanted;
};

static bool is_same_place(const void *context, uint32_t index)
{
    const struct search *search = context;
    const struct code_place *a = &search->profile->places.items[index].at, *b = &search->wanted;
    return a->offset == b->offset && a->module == b->module && a->jit_function == b->jit_function;
}

uint32_t intern_place(struct place_index *index, struct moment moment, uint64_t address,
                      bool in_kernel)
{
    struct perf_profile *profile = index->processes->profile;
    struct code_place place =
        in_kernel ? (struct code_place){address, KERNEL_MODULE, 0}
                  : processes_locate(index->processes, moment.space, address, moment.time);
    uint64_t hash = mix_bits((uint64_t)place.module << 32 | place.jit_function) + place.offset;
    uint32_t found = table_intern_hashed(&index->table, hash, (uint32_t)profile->places.count,
                                         is_same_place, &(struct search){profile, place});
    if (found == profile->places.count)
        VECTOR_PUSH(&profile->places, (struct perf_place){.at = place});
    return found;
}
