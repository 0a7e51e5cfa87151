#include "base/file.h"
#include "base/sort.h"
#include "cli/console.h"
#include "cli/options.h"
#include "elf/address_map.h"
#include "elf/sections.h"
#include "report/json.h"

#include <inttypes.h>

static bool parse_address(const char *text, uint64_t *address)
{
    char *end;
    *address = strtoull(text, &end, 16);
    return end != text && !*end && *text != '-';
}

/* The original's own addresses are unchanged. False for padding between copies. */
static bool find_original(const struct image *image, const map_range_vector *ranges,
                          uint64_t address, uint64_t *original)
{
    size_t count = COUNT_BELOW(ranges->items, ranges->count, address + 1);
    const struct map_range *range = count ? &ranges->items[count - 1] : NULL;
    if (range && address - range->address < range->size) {
        *original = range_origin_of(range, address);
        return true;
    }
    const Elf64_Shdr *section = image_section_at(image, address);
    *original = address;
    return section && strncmp(image_section_name(image, section), ".hone.", 6) != 0;
}

static void add_result(struct json *json, struct buffer *out, uint64_t address, bool is_known,
                       uint64_t original)
{
    if (!json) {
        buffer_printf(out, is_known ? "0x%" PRIx64 "\n" : "??\n", original);
        return;
    }
    json_begin_object(json, NULL);
    json_hex(json, "address", address);
    if (is_known)
        json_hex(json, "original", original);
    else
        json_string(json, "original", NULL);
    json_end_object(json);
}

static void print_originals(const struct image *image, const map_range_vector *ranges,
                            const u64_vector *addresses, bool as_json)
{
    struct buffer out = {0};
    struct json json = {.out = &out};
    if (as_json) {
        json_begin_object(&json, NULL);
        json_begin_array(&json, "addresses");
    }
    for (size_t i = 0; i < addresses->count; i++) {
        uint64_t original;
        bool is_known = find_original(image, ranges, addresses->items[i], &original);
        add_result(as_json ? &json : NULL, &out, addresses->items[i], is_known, original);
    }
    if (as_json) {
        json_end_array(&json);
        json_end_object(&json);
    }
    print_result(&out);
}

static bool map_addresses(const char *path, const u64_vector *addresses, bool as_json,
                          struct error *err)
{
    struct file file;
    if (!file_open(&file, path, err))
        return false;
    struct image image;
    map_range_vector ranges = {0};
    bool ok = image_parse(&image, path, file.data, file.size, err) &&
              address_map_read(&image, &ranges, err);
    if (ok)
        print_originals(&image, &ranges, addresses, as_json);
    VECTOR_FREE(&ranges);
    file_close(&file);
    return ok;
}

static int run(int argc, char **argv)
{
    bool as_json = false;
    const struct option options[] = {{"json", .help = "print the result as JSON", .flag = &as_json},
                                     {0}};
    argument_vector words =
        parse_arguments(&command_map, options, SYNTAX_PLAIN, argc, argv).positional;
    if (words.count < 2)
        return usage_error(&command_map, "name a binary and at least one address");
    u64_vector addresses = {0};
    VECTOR_RESET(&addresses, words.count - 1);
    int status = STATUS_OK;
    for (size_t i = 1; i < words.count && status == STATUS_OK; i++)
        if (!parse_address(words.items[i], &addresses.items[i - 1]))
            status = usage_error(&command_map, "'%s' is not a hexadecimal address", words.items[i]);
    struct error err;
    if (status == STATUS_OK && !map_addresses(words.items[0], &addresses, as_json, &err))
        status = print_error(&err);
    VECTOR_FREE(&addresses);
    return status;
}

const struct command command_map = {
    .name = "map",
    .rank = 35,
    .summary = "map addresses in a rewritten binary back to the original",
    .usage = "BINARY ADDRESS... [--json]",
    .details =
        "Each ADDRESS is a hexadecimal address in BINARY, without the load offset. hone prints\n"
        "the matching address in the original, or ?? if there is none, one on each line.\n",
    .examples = "  hone map app.fast 0x4a12f0 | addr2line -fie ./app\n",
    .run = run,
};
