#include "profile/llvm/version.h"

#include "profile/llvm/indexed.h"

static const uint8_t FIRST_RELEASE[LLVM_NEWEST_INDEXED + 1] = {
    [7] = 12, [8] = 15, [9] = 16, [10] = 17, [11] = 18, [12] = 19, [13] = 22, [14] = 23,
};

/* With this many, the chance of mistaking clang 19 for 22 is 2^-32. */
enum { DIGESTS_FOR_CERTAINTY = 8 };

uint32_t llvm_version_of_release(uint64_t release)
{
    uint32_t version = LLVM_NEWEST_INDEXED;
    while (version > LLVM_OLDEST_INDEXED && FIRST_RELEASE[version] > release)
        version--;
    return version;
}

unsigned llvm_first_release_of(uint32_t version)
{
    return FIRST_RELEASE[version];
}

static void call_for(struct llvm_origins *origins, uint32_t version)
{
    origins->oldest = origins->oldest ? MINIMUM(origins->oldest, version) : version;
    origins->newest = MAXIMUM(origins->newest, version);
}

void llvm_origins_add(struct llvm_origins *origins, enum llvm_format format, uint32_t version)
{
    origins->has_text |= format == LLVM_TEXT;
    if (format == LLVM_INDEXED)
        call_for(origins, version);
    else if (format == LLVM_RAW && version == 10)
        origins->has_raw_10 = true;
    else if (format == LLVM_RAW)
        call_for(origins, version == 8   ? LLVM_OLDEST_INDEXED
                          : version == 9 ? LLVM_WITH_BITMAPS
                                         : LLVM_WITH_PACKED_BITMAPS);
}

/* The front end hashes a small function by packing six bits for each of its statements, with the
 * codes 1 to 32. A larger function gets an MD5 digest. */
static bool is_digest(uint64_t hash)
{
    for (; hash; hash >>= 6)
        if ((hash & 63) == 0 || (hash & 63) > 32)
            return true;
    return false;
}

/* From release 22 the front end clears the top four bits of a digest, if the profile's version is
 * 13 or more. So one digest with such a bit proves an earlier release, and each without is
 * evidence for a later one. Returns that evidence. */
static size_t count_short_digests(const struct llvm_profile *profile)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->functions.count && !(profile->flags & LLVM_IR); i++) {
        if (profile->functions.items[i].hash >> 60)
            return 0;
        count += is_digest(profile->functions.items[i].hash);
    }
    return count;
}

uint32_t llvm_least_version(const struct llvm_profile *profile, const char **part)
{
    bool has_bitmaps = false, has_vtable_sites = false;
    for (size_t i = 0; i < profile->functions.count; i++) {
        has_bitmaps |= profile->functions.items[i].bitmap_size > 0;
        has_vtable_sites |= profile->functions.items[i].site_counts[LLVM_VTABLE] > 0;
    }
    const struct {
        bool is_there;
        uint32_t version;
        const char *part;
    } needs[] = {
        {profile->heap.fields != 0, LLVM_WITH_VTABLES, "MemProf section"},
        {has_vtable_sites, LLVM_WITH_VTABLES, "virtual table values"},
        {(profile->flags & LLVM_LOOP_ENTRIES) != 0, LLVM_WITH_VTABLES, "loop entry counters"},
        {has_bitmaps, LLVM_WITH_BITMAPS, "MC/DC bitmaps"},
        {(profile->flags & LLVM_TEMPORAL) != 0, LLVM_WITH_TRACES, "temporal traces"},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (needs[i].is_there) {
            *part = needs[i].part;
            return needs[i].version;
        }
    return LLVM_OLDEST_INDEXED;
}

uint32_t llvm_default_version(const struct llvm_profile *profile,
                              const struct llvm_origins *origins, enum llvm_assumption *assumption)
{
    struct llvm_origins all = *origins;
    size_t evidence = count_short_digests(profile);
    *assumption = LLVM_ASSUMED_NOTHING;
    if (all.has_raw_10 || (all.has_text && !all.oldest && evidence))
        call_for(&all, evidence ? LLVM_WITH_SHORT_HASHES : LLVM_WITH_VTABLES);
    if (all.oldest == LLVM_WITH_SHORT_HASHES && origins->oldest != all.oldest &&
        evidence < DIGESTS_FOR_CERTAINTY)
        *assumption = LLVM_ASSUMED_CLANG_22;
    /* 12 and 13 differ in nothing but the front end's digests. */
    bool are_alike = all.oldest == LLVM_WITH_VTABLES && all.newest == LLVM_WITH_SHORT_HASHES &&
                     profile->flags & LLVM_IR;
    if (all.oldest != all.newest && !are_alike)
        *assumption = LLVM_ASSUMED_OLDEST;
    const char *part;
    uint32_t least = llvm_least_version(profile, &part);
    if (all.oldest && all.oldest < least)
        *assumption = LLVM_RAISED_FOR_CONTENT;
    return MAXIMUM(all.oldest, least);
}
