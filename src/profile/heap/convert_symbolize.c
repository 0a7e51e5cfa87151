/* Turns the sum's addresses into frames, and its contexts into sites and calls. */
#include "profile/encoding/name_hash.h"
#include "profile/heap/convert.h"

#include <inttypes.h>

#define COLLECTION_FLAGS "-gmlt -fdebug-info-for-profiling"

/* The frames of one address, innermost first. An address without any is left out of stacks. */
struct chain {
    uint32_t first, count; /* in `frames` */
    uint32_t listed_from;  /* its calls are listed under the frames from this one on */
    bool is_allocator;
};

struct conversion {
    struct heap_converter *converter;
    struct heap_profile *profile;
    struct chain *chains;
    u32_vector frames;
    source_frame_vector found;
    struct table function_by_name; /* keyed by the pointer, which saves most of the MD5s */
    size_t declared_count, undeclared_count, shallow_count, kept_count;
    const char *binary_without_functions; /* one whose lines are known but not its functions */
};

uint64_t heap_guid(const char *name)
{
    const char *suffix = strstr(name, ".llvm.") ?: strstr(name, ".part.");
    return llvm_name_hash(name, suffix ? (size_t)(suffix - name) : strlen(name));
}

static bool is_memprof_runtime(const char *file)
{
    const char *name = basename(file);
    return strcmp(name, "memprof_malloc_linux.cpp") == 0 ||
           strcmp(name, "memprof_interceptors.cpp") == 0 ||
           strcmp(name, "memprof_new_delete.cpp") == 0;
}

static bool is_allocator(const char *symbol)
{
    static const char *const PREFIXES[] = {"_Znw", "_Zna", "__interceptor_", "___interceptor_"};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (strncmp(symbol, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return strcmp(symbol, "malloc") == 0 || strcmp(symbol, "calloc") == 0 ||
           strcmp(symbol, "realloc") == 0;
}

static void add_source_frame(struct conversion *v, const struct source_frame *source,
                             bool is_inline)
{
    uint32_t function = table_find(&v->function_by_name, (uintptr_t)source->function);
    if (function == NO_INDEX) {
        function = heap_intern_function(
            v->profile, (struct heap_function){heap_guid(source->function), source->function,
                                               source->file, source->declaration_line});
        table_intern(&v->function_by_name, (uintptr_t)source->function, function);
        ++*(source->declaration_line ? &v->declared_count : &v->undeclared_count);
    }
    struct heap_frame frame = {function, source->line - source->declaration_line, source->column,
                               is_inline};
    VECTOR_PUSH(&v->frames, heap_intern_frame(v->profile, frame));
}

/* For people, where the debug information has no function: the symbol, or else the address. */
static void add_plain_frame(struct conversion *v, const struct heap_binary *binary,
                            uint64_t address, struct chain *chain)
{
    struct symbolizer *symbolizer = binary ? binary->symbolizer : NULL;
    const struct code_symbol *symbol = symbolizer ? symbolizer_symbol(symbolizer, address) : NULL;
    const char *module = binary && binary->path ? basename(binary->path) : NULL;
    char *name = symbol ? copy_string(symbol->name)
                 : !binary && !address
                     ? copy_string("[no stack]")
                     : format_string("%s+0x%" PRIx64, module ? module : "?", address);
    struct source_frame place = {.file = symbol ? module : NULL};
    if (symbol)
        symbolizer_line(symbolizer, address, &place);
    struct heap_function function = {heap_guid(name), name, place.file, 0};
    struct heap_frame frame = {.function = heap_intern_function(v->profile, function)};
    if (place.line)
        frame.line_offset = place.line - v->profile->functions.items[frame.function].line;
    frame.column = place.column;
    VECTOR_PUSH(&v->frames, heap_intern_frame(v->profile, frame));
    chain->is_allocator = v->converter->sum.memprof_version && is_allocator(name);
    free(name);
}

static struct chain symbolize(struct conversion *v, struct heap_address address)
{
    const struct heap_converter *c = v->converter;
    const struct heap_binary *binary =
        address.module == HEAP_NO_MODULE ? NULL : &c->binaries.items[address.module];
    struct symbolizer *symbolizer = binary ? binary->symbolizer : NULL;
    struct chain chain = {.first = (uint32_t)v->frames.count};
    v->found.count = 0;
    size_t count = symbolizer ? symbolizer_frames(symbolizer, address.address, &v->found) : 0;
    if (count && is_memprof_runtime(v->found.items[0].file))
        return chain;
    for (size_t i = 0; i < count; i++)
        add_source_frame(v, &v->found.items[i], i + 1 < count);
    if (count == 0 && c->purpose == HEAP_FOR_PEOPLE)
        add_plain_frame(v, binary, address.address, &chain);
    else if (count == 0 && symbolizer &&
             symbolizer_line(symbolizer, address.address, &(struct source_frame){0}))
        v->binary_without_functions = binary->path;
    chain.count = chain.listed_from = (uint32_t)v->frames.count - chain.first;
    return chain;
}

static uint32_t function_at(const struct conversion *v, const struct chain *chain, uint32_t index)
{
    return v->profile->frames.items[v->frames.items[chain->first + index]].function;
}

static uint32_t push_chain(struct conversion *v, const struct chain *chain, uint32_t stack)
{
    for (uint32_t i = chain->count; i-- > 0;)
        stack = heap_intern_stack(v->profile, v->frames.items[chain->first + i], stack);
    return stack;
}

/* Lists the address's call under the frames from `from` on: once for each function. */
static void list_calls(struct conversion *v, struct chain *chain, uint32_t from)
{
    for (uint32_t i = from; i < chain->listed_from; i++) {
        uint32_t function = function_at(v, chain, i);
        bool is_listed = false;
        for (uint32_t j = from; j < chain->count; j++)
            is_listed |= (j < i || j >= chain->listed_from) && function_at(v, chain, j) == function;
        struct heap_call call = {.function = function, .stack = push_chain(v, chain, NO_INDEX)};
        if (!is_listed)
            VECTOR_PUSH(&v->profile->calls, call);
    }
    chain->listed_from = MINIMUM(chain->listed_from, from);
}

/* Returns the index of its first site, or NO_INDEX. */
static uint32_t convert_context(struct conversion *v, const struct heap_captured_context *context)
{
    uint32_t leaf = 0;
    while (leaf < context->depth && (v->chains[context->stack[leaf]].count == 0 ||
                                     v->chains[context->stack[leaf]].is_allocator))
        leaf++;
    if (leaf == context->depth)
        return NO_INDEX;
    uint32_t first_site = (uint32_t)v->profile->sites.count;
    struct heap_site site = {.stack = NO_INDEX, .thread = context->thread, .stats = context->stats};
    for (uint32_t i = context->depth; i-- > leaf;)
        site.stack = push_chain(v, &v->chains[context->stack[i]], site.stack);
    const struct chain *innermost = &v->chains[context->stack[leaf]];
    bool for_compiler = v->converter->purpose == HEAP_FOR_COMPILER;
    for (uint32_t i = 0; i < (for_compiler ? innermost->count : 1); i++) {
        site.function = function_at(v, innermost, i);
        VECTOR_PUSH(&v->profile->sites, site);
    }
    /* The allocation itself is no call site. */
    for (uint32_t i = leaf; i < context->depth && for_compiler; i++)
        list_calls(v, &v->chains[context->stack[i]], i == leaf);
    v->kept_count++;
    /* Even main has a caller. */
    v->shallow_count += leaf + 1 == context->depth;
    return first_site;
}

static bool explain_no_context(const struct conversion *v, struct error *err)
{
    if (v->binary_without_functions)
        return FAIL(err, v->binary_without_functions,
                    "build it with " COLLECTION_FLAGS ", and collect the profile again",
                    "its debug information has lines but no functions");
    return FAIL(err, v->converter->first_path,
                "build with " COLLECTION_FLAGS " -fno-omit-frame-pointer "
                "-mno-omit-leaf-frame-pointer, and raise malloc_context_size in MEMPROF_OPTIONS "
                "if it is set",
                "its stacks are too shallow to match: none reaches code with debug information");
}

bool heap_converter_finish(struct heap_converter *converter, struct heap_profile *profile,
                           struct error *err)
{
    const struct heap_capture *sum = &converter->sum;
    struct conversion v = {.converter = converter,
                           .profile = profile,
                           .chains = ALLOCATE(struct chain, sum->addresses.count)};
    VECTOR_RESERVE(&v.frames, sum->addresses.count + 1);
    for (size_t i = 0; i < sum->addresses.count; i++)
        v.chains[i] = symbolize(&v, sum->addresses.items[i]);
    uint32_t *sites = ALLOCATE(uint32_t, sum->contexts.count);
    for (size_t i = 0; i < sum->contexts.count; i++)
        sites[i] = convert_context(&v, &sum->contexts.items[i]);
    heap_history_append(&profile->history, &sum->history, sites, &profile->arena);
    free(sites);
    bool for_compiler = converter->purpose == HEAP_FOR_COMPILER;
    profile->is_full = !for_compiler;
    profile->fields =
        converter->fields & (for_compiler ? HEAP_FIELDS_UP_TO(HEAP_UNFREED_SIZE) : UINT64_MAX);
    profile->losses = sum->losses;
    profile->lacks_accesses = converter->lacks_accesses;
    profile->peak_size = sum->peak_size;
    profile->process_count = sum->process_count;
    profile->unfinished_count = sum->unfinished_count;
    converter->match_problems = (struct heap_match_problems){
        .shallow_stacks =
            (for_compiler || sum->memprof_version) && v.shallow_count > v.kept_count / 2,
        .missing_declarations = for_compiler && v.undeclared_count > v.declared_count,
    };
    bool ok = v.kept_count > 0 || sum->contexts.count == 0 || explain_no_context(&v, err);
    free(v.chains);
    VECTOR_FREE(&v.frames);
    VECTOR_FREE(&v.found);
    table_free(&v.function_by_name);
    return ok;
}
