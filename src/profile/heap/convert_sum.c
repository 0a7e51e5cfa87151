/* Finds each module's binary, and sums captures by their stacks of addresses. */
#include "base/random.h"
#include "profile/heap/convert.h"
#include "profile/heap/stats.h"

static struct build_id id_of(const struct heap_module *module)
{
    return build_id_make(module->build_id, module->build_id_size);
}

static bool open_named(struct heap_converter *c, struct error *err)
{
    while (c->named.count < c->named_count) {
        struct symbolizer *symbolizer = symbolizer_open(c->named_paths[c->named.count], err);
        if (!symbolizer)
            return false;
        VECTOR_PUSH(&c->named, symbolizer);
    }
    return true;
}

/* Without a build id, a module is known by its file's name or as the program. */
static bool is_binary_of(const struct heap_converter *c, size_t index,
                         const struct heap_module *module)
{
    const struct build_id *id = &symbolizer_facts(c->named.items[index])->build_id;
    struct build_id wanted = id_of(module);
    if (wanted.size)
        return build_id_equal(id, &wanted);
    if (module->path && strcmp(basename(module->path), basename(c->named_paths[index])) == 0)
        return true;
    return module->is_program && index == 0 && (id->size == 0 || module->has_file_offsets);
}

/* A compiler never sees the system's libraries, whose debug files are slow to read. */
static bool is_worth_opening(const struct heap_converter *c, const struct heap_module *module)
{
    if (!module->path || c->purpose == HEAP_FOR_PEOPLE)
        return module->path != NULL;
    bool is_system =
        strncmp(module->path, "/lib", 4) == 0 || strncmp(module->path, "/usr/lib", 8) == 0;
    return c->named_count == 0 && (module->is_program || !is_system);
}

static bool open_binary(const struct heap_converter *c, const struct heap_module *module,
                        struct heap_binary *binary, struct error *err)
{
    for (size_t i = 0; i < c->named_count && !binary->symbolizer; i++)
        if (is_binary_of(c, i, module))
            *binary = (struct heap_binary){c->named.items[i], copy_string(c->named_paths[i]),
                                           .is_named = true};
    if (!binary->is_named) {
        binary->path = module->path ? copy_string(module->path) : NULL;
        if (!is_worth_opening(c, module))
            return true;
        if (!(binary->symbolizer = symbolizer_open(module->path, err)))
            return false;
        struct build_id wanted = id_of(module);
        const struct build_id *found = &symbolizer_facts(binary->symbolizer)->build_id;
        if (!build_id_equal(found, &wanted))
            return FAIL(err, module->path, "name the binary that was profiled with --binary",
                        "it has changed since it was profiled: its build id is '%s', not '%s'",
                        build_id_text(found).text, build_id_text(&wanted).text);
    }
    return c->purpose == HEAP_FOR_PEOPLE || symbolizer_require_dwarf(binary->symbolizer, err);
}

static uint32_t intern_binary(struct heap_converter *c, const struct heap_module *module,
                              size_t position)
{
    uint64_t key = module->build_id_size ? hash_bytes(module->build_id, module->build_id_size)
                   : module->path        ? hash_bytes(module->path, strlen(module->path))
                                         : position;
    uint32_t next = (uint32_t)c->binaries.count;
    uint32_t index = table_intern(&c->binary_index, key, next);
    if (index != next)
        return index;
    struct heap_binary binary = {0};
    struct error why;
    if (!open_binary(c, module, &binary, &why)) {
        binary.fault = memcpy(ALLOCATE(struct error, 1), &why, sizeof why);
        if (!binary.is_named)
            symbolizer_close(binary.symbolizer);
        binary.symbolizer = NULL;
    }
    VECTOR_PUSH(&c->binaries, binary);
    return index;
}

static bool explain_no_binary(const struct heap_converter *c, const char *path,
                              const struct heap_capture *capture, struct error *err)
{
    struct build_id wanted = {0};
    for (size_t i = capture->modules.count; i-- > 0;)
        if (capture->modules.items[i].is_program)
            wanted = id_of(&capture->modules.items[i]);
    if (c->named_count == 0)
        return FAIL(err, path,
                    "name the program with --binary (for `hone profdata`, --profiled-binary)",
                    "it holds only addresses, of the program with build id '%s'",
                    build_id_text(&wanted).text);
    return FAIL(err, c->named_paths[0],
                "name the very binary that was profiled, or collect the profile again",
                "its build id is '%s', but %s comes from the program with build id '%s'",
                build_id_text(&symbolizer_facts(c->named.items[0])->build_id).text, path,
                build_id_text(&wanted).text);
}

static bool check_binaries(const struct heap_converter *c, const char *path,
                           const struct heap_capture *capture, const uint32_t *binaries,
                           struct error *err)
{
    const struct error *fault = NULL;
    bool is_served = false, has_paths = false;
    for (size_t i = 0; i < capture->modules.count; i++) {
        const struct heap_binary *binary = &c->binaries.items[binaries[i]];
        if (binary->fault && binary->is_named) {
            *err = *binary->fault;
            return false;
        }
        if (binary->fault && (!fault || capture->modules.items[i].is_program))
            fault = binary->fault;
        is_served |= binary->symbolizer && (binary->is_named || c->named_count == 0);
        has_paths |= capture->modules.items[i].path != NULL;
    }
    bool shows_without = c->purpose == HEAP_FOR_PEOPLE &&
                         (has_paths || !capture->memprof_version) && c->named_count == 0;
    if (is_served || shows_without || capture->contexts.count == 0)
        return true;
    if (!fault || c->named_count)
        return explain_no_binary(c, path, capture, err);
    *err = *fault;
    return false;
}

static uint32_t intern_address(struct heap_converter *c, const struct heap_capture *capture,
                               const uint32_t *binaries, struct heap_address address)
{
    if (address.module != HEAP_NO_MODULE) {
        bool is_offset = capture->modules.items[address.module].has_file_offsets;
        address.module = binaries[address.module];
        const struct symbolizer *symbolizer = c->binaries.items[address.module].symbolizer;
        if (is_offset && symbolizer &&
            !symbolizer_address_of_offset(symbolizer, address.address, &address.address))
            address.module = HEAP_NO_MODULE;
    }
    uint32_t next = (uint32_t)c->sum.addresses.count;
    uint32_t index =
        table_intern(&c->address_index, mix_bits(address.module + 1ULL) + address.address, next);
    if (index == next)
        VECTOR_PUSH(&c->sum.addresses, address);
    return index;
}

struct stack_search {
    const struct heap_capture *sum;
    const u32_vector *stack;
    uint32_t thread;
};

static bool has_sought_stack(const void *context, uint32_t index)
{
    const struct stack_search *search = context;
    const struct heap_captured_context *known = &search->sum->contexts.items[index];
    return known->thread == search->thread && known->depth == search->stack->count &&
           memcmp(known->stack, search->stack->items, known->depth * sizeof(uint32_t)) == 0;
}

/* Only the run with the highest peak contributes to the sizes at the peak. */
static void add_contexts(struct heap_converter *c, const struct heap_capture *capture,
                         const uint32_t *addresses, uint64_t weight)
{
    bool has_the_peak = capture->peak_size > c->sum.peak_size;
    for (size_t i = 0; has_the_peak && i < c->sum.contexts.count; i++)
        c->sum.contexts.items[i].stats.of[HEAP_AT_PEAK_SIZE] = 0;
    bool has_threads = c->keeps_history && capture->history.threads.count;
    uint32_t *indices = ALLOCATE(uint32_t, capture->contexts.count);
    u32_vector stack = {0};
    VECTOR_RESERVE(&c->sum.contexts, capture->contexts.count);
    for (size_t i = 0; i < capture->contexts.count; i++) {
        const struct heap_captured_context *context = &capture->contexts.items[i];
        VECTOR_RESET(&stack, context->depth);
        for (size_t j = 0; j < context->depth; j++)
            stack.items[j] = addresses[context->stack[j]];
        uint32_t thread = has_threads && context->thread != NO_INDEX
                              ? (uint32_t)c->sum.history.threads.count + context->thread
                              : NO_INDEX;
        uint32_t next = (uint32_t)c->sum.contexts.count;
        indices[i] = table_intern_hashed(
            &c->context_index, hash_bytes(stack.items, stack.count * sizeof(uint32_t)) + thread,
            next, has_sought_stack, &(struct stack_search){&c->sum, &stack, thread});
        if (indices[i] == next)
            VECTOR_PUSH(&c->sum.contexts, (struct heap_captured_context){
                                              .stack = ARENA_COPY_VECTOR(&c->sum.arena, &stack),
                                              .depth = context->depth,
                                              .thread = thread});
        struct heap_stats stats = context->stats;
        if (!capture->has_accesses)
            heap_stats_make_neutral(&stats);
        if (!has_the_peak)
            stats.of[HEAP_AT_PEAK_SIZE] = 0;
        heap_stats_add(&c->sum.contexts.items[indices[i]].stats, &stats, weight);
    }
    if (has_threads)
        heap_history_append(&c->sum.history, &capture->history, indices, &c->sum.arena);
    VECTOR_FREE(&stack);
    free(indices);
}

static void add_capture(struct heap_converter *c, const struct heap_capture *capture,
                        const uint32_t *binaries, uint64_t weight)
{
    uint32_t *addresses = ALLOCATE(uint32_t, capture->addresses.count);
    for (size_t i = 0; i < capture->addresses.count; i++)
        addresses[i] = intern_address(c, capture, binaries, capture->addresses.items[i]);
    add_contexts(c, capture, addresses, weight);
    free(addresses);
    uint64_t fields =
        capture->memprof_version ? HEAP_FIELDS_UP_TO(HEAP_HISTOGRAM) : capture->fields;
    c->fields = c->fields ? c->fields & fields : fields;
    c->lacks_accesses |= !capture->has_accesses;
    c->sum.memprof_version = MAXIMUM(c->sum.memprof_version, capture->memprof_version);
    c->sum.peak_size = MAXIMUM(c->sum.peak_size, capture->peak_size);
    c->sum.process_count += capture->process_count;
    c->sum.unfinished_count += capture->unfinished_count;
    heap_losses_add(&c->sum.losses, &capture->losses);
}

bool heap_converter_add(struct heap_converter *converter, const char *path,
                        const struct heap_capture *capture, uint64_t weight, struct error *err)
{
    if (!open_named(converter, err))
        return false;
    uint32_t *binaries = ALLOCATE(uint32_t, capture->modules.count);
    for (size_t i = 0, position = 0; i < capture->modules.count; i++, position++) {
        position = capture->modules.items[i].is_program ? 0 : position;
        binaries[i] = intern_binary(converter, &capture->modules.items[i], position);
    }
    bool ok = check_binaries(converter, path, capture, binaries, err);
    if (ok) {
        add_capture(converter, capture, binaries, weight);
        converter->first_path = converter->first_path ? converter->first_path : path;
    }
    free(binaries);
    return ok;
}

bool heap_converter_has_program(struct heap_converter *converter,
                                const struct heap_capture *capture, struct error *err)
{
    if (!open_named(converter, err))
        return false;
    const struct error *fault = NULL;
    for (size_t i = 0; i < capture->modules.count; i++) {
        if (!capture->modules.items[i].is_program)
            continue;
        uint32_t index = intern_binary(converter, &capture->modules.items[i], 0);
        if (!(fault = converter->binaries.items[index].fault))
            return true;
    }
    if (fault && converter->named_count == 0)
        *err = *fault;
    return !fault || converter->named_count > 0;
}

void heap_converter_free(struct heap_converter *converter)
{
    for (size_t i = 0; i < converter->binaries.count; i++) {
        struct heap_binary *binary = &converter->binaries.items[i];
        if (!binary->is_named)
            symbolizer_close(binary->symbolizer);
        free(binary->path);
        free(binary->fault);
    }
    for (size_t i = 0; i < converter->named.count; i++)
        symbolizer_close(converter->named.items[i]);
    VECTOR_FREE(&converter->binaries);
    VECTOR_FREE(&converter->named);
    heap_capture_free(&converter->sum);
    table_free(&converter->binary_index);
    table_free(&converter->address_index);
    table_free(&converter->context_index);
}
