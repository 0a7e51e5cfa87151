#include "profile/perf/names.h"

#include "base/sort.h"
#include "profile/perf/kernel.h"
#include "profile/perf/module_files.h"

struct namer {
    struct perf_names *names;
    struct perf_profile *profile;
    size_t line_count;
    struct table functions, lines;
    jit_line_vector jit_lines;
};

static bool is_text(const char *whole, const char *text, size_t length)
{
    return strncmp(whole, text, length) == 0 && whole[length] == '\0';
}

struct function_search {
    const struct perf_names *names;
    struct perf_function wanted;
    size_t name_length;
};

static bool is_same_function(const void *context, uint32_t index)
{
    const struct function_search *search = context;
    const struct perf_function *a = &search->names->functions.items[index], *b = &search->wanted;
    return a->address == b->address && is_text(a->name, b->name, search->name_length) &&
           strcmp(a->module, b->module) == 0;
}

static void set_function(struct namer *namer, uint32_t place, struct perf_function function,
                         size_t name_length)
{
    struct perf_names *names = namer->names;
    function.is_named = function.name != NULL;
    if (!function.is_named) {
        function.name = "[unknown]";
        name_length = strlen(function.name);
    }
    name_length = strnlen(function.name, name_length);
    uint32_t index = table_intern_hashed(&namer->functions,
                                         hash_bytes(function.name, name_length) + function.address,
                                         (uint32_t)names->functions.count, is_same_function,
                                         &(struct function_search){names, function, name_length});
    if (index == names->functions.count) {
        function.name = arena_string(&names->arena, function.name, name_length);
        VECTOR_PUSH(&names->functions, function);
    }
    names->function_of_place.items[place] = index;
    tally_add(&names->functions.items[index].self, namer->profile->places.items[place].self);
}

struct line_search {
    const struct perf_names *names;
    struct perf_line wanted;
    size_t file_length;
};

static bool is_same_line(const void *context, uint32_t index)
{
    const struct line_search *search = context;
    const struct perf_line *a = &search->names->lines.items[index], *b = &search->wanted;
    return a->line == b->line && a->function == b->function &&
           is_text(a->file, b->file, search->file_length);
}

static void set_line(struct namer *namer, uint32_t place, const char *file, size_t file_length,
                     uint32_t number)
{
    struct perf_names *names = namer->names;
    if (number == 0)
        return;
    struct perf_line line = {file, number, names->function_of_place.items[place], {0}};
    uint32_t index = table_intern_hashed(&namer->lines, (uint64_t)line.function << 32 | number,
                                         (uint32_t)names->lines.count, is_same_line,
                                         &(struct line_search){names, line, file_length});
    if (index == names->lines.count) {
        line.file = arena_string(&names->arena, file, file_length);
        VECTOR_PUSH(&names->lines, line);
    }
    names->line_of_place.items[place] = index;
    tally_add(&names->lines.items[index].self, namer->profile->places.items[place].self);
}

/* Reading a large library's DWARF takes longer than all the rest. */
static bool may_have_hot_line(const struct namer *namer, const struct perf_module *module)
{
    size_t hotter = 0;
    for (size_t i = 0; i < namer->names->lines.count && hotter < namer->line_count; i++)
        hotter += namer->names->lines.items[i].self.weight >= module->self.weight;
    return hotter < namer->line_count;
}

static void name_file(struct namer *namer, struct perf_module *module,
                      const struct sort_entry *places, size_t count)
{
    const char *path = find_module_binary(namer->profile, module);
    struct symbolizer *binary = path ? symbolizer_open(path, &(struct error){0}) : NULL;
    bool every_line = namer->line_count == SIZE_MAX;
    bool with_lines = every_line || may_have_hot_line(namer, module);
    for (size_t i = 0; i < count; i++) {
        const struct perf_place *place = &namer->profile->places.items[places[i].index];
        uint64_t address;
        bool loaded = binary && symbolizer_address_of_offset(binary, place->at.offset, &address);
        const struct code_symbol *symbol = loaded ? symbolizer_symbol(binary, address) : NULL;
        struct perf_function function = {.module = module->path};
        if (symbol) {
            function.name = symbol->name;
            function.address = symbol->address;
        }
        set_function(namer, places[i].index, function, SIZE_MAX);
        struct source_frame source;
        if (loaded && with_lines && (every_line || place->self.samples) &&
            symbolizer_line(binary, address, &source))
            set_line(namer, places[i].index, source.file, strlen(source.file), source.line);
    }
    symbolizer_close(binary);
}

static void name_kernel(struct namer *namer, const struct sort_entry *places, size_t count)
{
    read_kernel_symbols(namer->profile);
    const struct code_list *code = &namer->profile->modules.items[KERNEL_MODULE].code;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = namer->profile->places.items[places[i].index].at.offset;
        const struct timed_range *range = timeline_find(&code->places, address, 0);
        const struct listed_function *listed = range ? &code->functions.items[range->item] : NULL;
        struct perf_function function = {listed ? listed->name : NULL, "[kernel]",
                                         .address = range ? range->start : 0};
        set_function(namer, places[i].index, function, listed ? listed->name_length : 0);
    }
}

static void name_jit_code(struct namer *namer, const struct code_list *code,
                          const struct sort_entry *places, size_t count)
{
    jit_line_vector *lines = &namer->jit_lines;
    for (size_t i = 0; i < count; i++) {
        const struct code_place *at = &namer->profile->places.items[places[i].index].at;
        const struct listed_function *listed = &code->functions.items[at->jit_function];
        set_function(namer, places[i].index,
                     (struct perf_function){.name = listed->name, .module = "[jit]"},
                     listed->name_length);
        if (i == 0 || places[i].key != places[i - 1].key)
            jitdump_lines(code, listed, lines);
        size_t passed = COUNT_BELOW(lines->items, lines->count, at->offset + 1);
        if (passed > 0)
            set_line(namer, places[i].index, lines->items[passed - 1].file,
                     lines->items[passed - 1].file_length, lines->items[passed - 1].line);
    }
}

static void name_module(struct namer *namer, struct perf_module *module,
                        const struct sort_entry *places, size_t count)
{
    switch (module->kind) {
    case MODULE_FILE:
        name_file(namer, module, places, count);
        break;
    case MODULE_KERNEL:
        name_kernel(namer, places, count);
        break;
    case MODULE_JITDUMP:
    case MODULE_PERF_MAP:
        name_jit_code(namer, &module->code, places, count);
        break;
    case MODULE_UNKNOWN:
        for (size_t i = 0; i < count; i++)
            set_function(namer, places[i].index, (struct perf_function){.module = "[unknown]"}, 0);
        break;
    }
}

/* A recursive function counts once in a stack. */
static void add_totals(struct perf_names *names, const struct perf_profile *profile)
{
    size_t *last_stack = ALLOCATE(size_t, names->functions.count);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct perf_stack *stack = &profile->stacks.items[i];
        for (uint32_t depth = 0; stack->event == profile->event && depth < stack->depth; depth++) {
            uint32_t function = names->function_of_place.items[stack->places[depth]];
            if (last_stack[function] != i + 1)
                tally_add(&names->functions.items[function].total, stack->tally);
            last_stack[function] = i + 1;
        }
    }
    free(last_stack);
}

/* Groups the places by module, hottest module first, and within a JIT by function. */
static struct sort_entry *sort_places(const struct perf_profile *profile)
{
    struct sort_entry *modules = ALLOCATE(struct sort_entry, profile->modules.count);
    for (uint32_t i = 0; i < profile->modules.count; i++)
        modules[i] = (struct sort_entry){~profile->modules.items[i].self.weight, i};
    sort_by_key(modules, profile->modules.count, sizeof *modules);
    uint64_t *ranks = ALLOCATE(uint64_t, profile->modules.count);
    for (uint32_t i = 0; i < profile->modules.count; i++)
        ranks[modules[i].index] = i;

    struct sort_entry *places = ALLOCATE(struct sort_entry, profile->places.count);
    for (uint32_t i = 0; i < profile->places.count; i++) {
        const struct code_place *at = &profile->places.items[i].at;
        places[i] = (struct sort_entry){ranks[at->module] << 32 | at->jit_function, i};
    }
    sort_by_key(places, profile->places.count, sizeof *places);
    free(ranks);
    free(modules);
    return places;
}

void perf_names_find(struct perf_names *names, struct perf_profile *profile, size_t line_count)
{
    *names = (struct perf_names){0};
    size_t count = profile->places.count;
    VECTOR_RESET(&names->function_of_place, count);
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&names->line_of_place, NO_INDEX);

    struct namer namer = {.names = names, .profile = profile, .line_count = line_count};
    struct sort_entry *places = sort_places(profile);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && places[end].key >> 32 == places[first].key >> 32)
            end++;
        uint32_t module = profile->places.items[places[first].index].at.module;
        name_module(&namer, &profile->modules.items[module], places + first, end - first);
    }
    add_totals(names, profile);
    free(places);
    table_free(&namer.functions);
    table_free(&namer.lines);
    VECTOR_FREE(&namer.jit_lines);
}

void perf_names_free(struct perf_names *names)
{
    VECTOR_FREE(&names->functions);
    VECTOR_FREE(&names->lines);
    VECTOR_FREE(&names->function_of_place);
    VECTOR_FREE(&names->line_of_place);
    arena_free(&names->arena);
}
