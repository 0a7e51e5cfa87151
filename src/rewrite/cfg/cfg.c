#include "rewrite/cfg/cfg.h"

#include "base/sort.h"

uint32_t block_holding(const struct cfg *cfg, uint64_t address)
{
    const uint32_t starts[] = {0, cfg->first_cold_block, cfg->block_count};
    for (unsigned part = 0; part < 2; part++) {
        const struct block *first = cfg->blocks + starts[part];
        size_t count = COUNT_BELOW(first, starts[part + 1] - starts[part], address + 1);
        if (count > 0 && address < block_end(&first[count - 1]))
            return starts[part] + (uint32_t)count - 1;
    }
    return NO_BLOCK;
}
