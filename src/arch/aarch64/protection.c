/* Jumps through a register, as far as branch protection allows them. With BTI, a br must land on a
 * marker. A ret may land anywhere, unless a guarded control stack (GCS) checks it. */
#include "arch/aarch64/aarch64.h"

enum { FEATURE_BTI = 1, FEATURE_GCS = 4 };

/* "System V ABI for the Arm 64-bit Architecture", on program properties. */
static uint32_t read_features(const struct image *image)
{
    enum { NOTE_HEAD_SIZE = 16 };
    struct cursor in = image_section_bytes(image, image_section(image, ".note.gnu.property"));
    cursor_bytes(&in, NOTE_HEAD_SIZE);
    while (cursor_left(&in) > 0) {
        uint32_t type = cursor_u32(&in);
        struct cursor data = cursor_slice(&in, align_up(cursor_u32(&in), 8));
        if (type == GNU_PROPERTY_AARCH64_FEATURE_1_AND)
            return cursor_u32(&data);
    }
    return 0;
}

/* The registers through which a br may go there. */
static uint32_t admitted_registers(struct code landing)
{
    switch (landing.size >= WORD_SIZE ? word_at(landing, 0) : 0) {
    case 0xd503249f: /* bti j */
    case 0xd50324df: /* bti jc */
        return UINT32_MAX;
    case 0xd503245f: /* bti c */
    case 0xd503233f: /* paciasp */
    case 0xd503237f: /* pacibsp */
        return LINKER_REGISTERS;
    default:
        return 0;
    }
}

static bool choose(struct free_registers free, uint32_t allowed, enum a64_form form,
                   struct op *jump)
{
    uint32_t choice = free.proven & allowed ? free.proven & allowed : free.by_convention & allowed;
    if (!choice)
        return false;
    jump->form = (uint8_t)form;
    jump->value = 31 - (uint32_t)__builtin_clz(choice);
    return true;
}

bool a64_make_distant(const struct image *image, struct code landing, struct free_registers free,
                      struct op *jump)
{
    uint64_t got_entry = a64_plt_got_entry(landing);
    if (got_entry) {
        jump->form = FORM_THROUGH_GOT;
        jump->target = got_entry;
        return true;
    }
    uint32_t features = read_features(image);
    return choose(free, features & FEATURE_BTI ? admitted_registers(landing) : UINT32_MAX,
                  FORM_BY_REGISTER, jump) ||
           (!(features & FEATURE_GCS) && choose(free, UINT32_MAX, FORM_BY_RETURN, jump));
}
