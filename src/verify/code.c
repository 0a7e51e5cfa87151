/* Small questions about the code of either file. */
#include "base/sort.h"
#include "verify/checker.h"

struct code executable_code_at(const struct image *image, uint64_t address)
{
    const Elf64_Phdr *segment = image_segment_at(image, address);
    if (!segment || !(segment->p_flags & PF_X))
        return (struct code){image->data, address, 0};
    return code_from(
        (struct code){image->data + segment->p_offset, segment->p_vaddr, segment->p_filesz},
        address - segment->p_vaddr);
}

const struct fde *fde_holding(const struct frames *frames, uint64_t address)
{
    size_t count = COUNT_BELOW(frames->fdes.items, frames->fdes.count, address + 1);
    const struct fde *fde = count ? &frames->fdes.items[count - 1] : NULL;
    return fde && address - fde->start < fde->size ? fde : NULL;
}

static void add_function_symbols(struct verifier *v, const struct symbol_table *table)
{
    for (size_t i = 1; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_size &&
            symbol->st_size <= old_code_at(v, symbol->st_value).size)
            VECTOR_PUSH(
                &v->function_symbols,
                (struct address_span){symbol->st_value, symbol->st_value + symbol->st_size});
    }
}

struct address_span function_around(struct verifier *v, uint64_t address)
{
    const struct fde *fde = fde_holding(&v->old_frames, address);
    if (fde)
        return (struct address_span){fde->start, fde->start + fde->size};
    pthread_mutex_lock(&v->lock);
    if (!v->has_function_symbols) {
        add_function_symbols(v, v->input.symtab.count ? &v->input.symtab : &v->input.dynsym);
        VECTOR_SORT_BY_KEY(&v->function_symbols);
        v->has_function_symbols = true;
    }
    pthread_mutex_unlock(&v->lock);
    size_t count = COUNT_BELOW(v->function_symbols.items, v->function_symbols.count, address + 1);
    return count && span_holds(v->function_symbols.items[count - 1], address)
               ? v->function_symbols.items[count - 1]
               : (struct address_span){0};
}

bool reads_flags_first(const struct verifier *v, uint64_t address, uint8_t flags)
{
    enum { BYTES_EXAMINED = 48 };
    struct code code = old_code_at(v, address);
    for (uint64_t end = address + BYTES_EXAMINED; flags && code.size && code.address < end;) {
        struct insn insn;
        code = code_from(code, v->patterns->skip_plain(code, end - code.address, true));
        v->arch->decode(code, &insn);
        if (insn.flags_read & flags)
            return true;
        if (insn.kind >= INSN_JUMP && insn.kind != INSN_BRANCH)
            break;
        flags &= (uint8_t)~insn.flags_written;
        code = code_from(code, insn.size);
    }
    return false;
}

static uint32_t first_word(struct code code)
{
    return code.size >= sizeof(uint32_t) ? load_u32(code.bytes) : 0;
}

bool starts_with_marker(const struct verifier *v, uint64_t original)
{
    return v->patterns->is_marker(first_word(old_code_at(v, original)));
}

bool keeps_marker(const struct verifier *v, uint64_t address, uint64_t original)
{
    uint32_t old = first_word(old_code_at(v, original));
    if (!v->patterns->is_marker(old))
        return true;
    uint32_t emitted = first_word(executable_code_at(&v->output, address));
    return emitted == old || emitted == v->patterns->widest_marker;
}
