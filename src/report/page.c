#include "report/page.h"

#include "base/output.h"
#include "base/text.h"
#include "report/names.h"

/* With the scripts and the code maps, this keeps a page below 10 MB. */
enum { DATA_BUDGET = 9 << 20, NAME_LENGTH_LIMIT = 2000 };

#define FILE_OF_PAGE(name) ".incbin \"" HONE_PAGE_FOLDER "/" name "\"\n"
#define EMBED(name, files)                                                      \
    __asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_style, FILE_OF_PAGE("page.css"));
/* The scripts share one scope. page.js starts the page, so it comes last. */
// clang-format off
EMBED(page_script,
      FILE_OF_PAGE("format.js") FILE_OF_PAGE("state.js") FILE_OF_PAGE("widgets.js")
      FILE_OF_PAGE("table.js") FILE_OF_PAGE("profile.js") FILE_OF_PAGE("figures.js")
      FILE_OF_PAGE("frames.js") FILE_OF_PAGE("flame.js") FILE_OF_PAGE("call_tree.js")
      FILE_OF_PAGE("profile_tables.js") FILE_OF_PAGE("timeline.js") FILE_OF_PAGE("profile_view.js")
      FILE_OF_PAGE("code_map.js") FILE_OF_PAGE("speed.js") FILE_OF_PAGE("tuning.js")
      FILE_OF_PAGE("bundle.js") FILE_OF_PAGE("page.js"));
// clang-format on

void page_begin(struct page *page)
{
    *page =
        (struct page){.json = {.out = &page->text, .compact = true}, .part_budget = DATA_BUDGET};
    buffer_printf(&page->text,
                  "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
                  "<meta name=\"generator\" content=\"hone " HONE_VERSION "\">\n"
                  "<title>hone report</title>\n<link rel=\"icon\" href=\"data:,\">\n"
                  "<style>\n%s</style>\n"
                  "<body><noscript>This report needs JavaScript.</noscript>\n"
                  "<script id=\"parts\" type=\"application/json\">",
                  page_style);
    json_begin_array(&page->json, NULL);
}

void page_share_room(struct page *page, size_t part_count)
{
    page->part_budget = DATA_BUDGET / part_count;
}

/* Frees the name, and returns a printable copy that is no longer than the limit. */
static char *printable_name(char *name)
{
    struct buffer text = {0};
    buffer_printable(&text, name);
    if (text.size > NAME_LENGTH_LIMIT) {
        for (text.size = NAME_LENGTH_LIMIT; (text.data[text.size] & 0xc0) == 0x80;)
            text.size--;
        buffer_text(&text, "\xe2\x80\xa6");
    }
    buffer_u8(&text, 0);
    free(name);
    return (char *)text.data;
}

void page_name(struct page *page, const char *symbol)
{
    char *brief = printable_name(brief_name(symbol)), *full = printable_name(demangle(symbol));
    if (strcmp(brief, full) == 0) {
        json_string(&page->json, NULL, full);
    } else {
        json_begin_array(&page->json, NULL);
        json_string(&page->json, NULL, brief);
        json_string(&page->json, NULL, full);
        json_end_array(&page->json);
    }
    free(brief);
    free(full);
}

bool page_write(struct page *page, const char *path, struct error *err)
{
    json_end_array(&page->json);
    buffer_printf(&page->text, "</script>\n<script>\n'use strict';\n%s</script>\n</html>\n",
                  page_script);
    return write_whole_file(path, page->text.data, page->text.size, err);
}

void page_free(struct page *page)
{
    buffer_free(&page->text);
}
