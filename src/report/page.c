#include "report/page.h"

#include "base/output.h"
#include "base/text.h"

/* Together with the figures, this keeps a page below 10 MB. */
enum { NAME_BUDGET = 6 << 20, NAME_LENGTH_LIMIT = 400, ROW_COST = 48 };

#define EMBED(name, file)                                                                  \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" HONE_PAGE_FOLDER "/" file "\"\n" \
            ".byte 0\n.popsection");                                                       \
    extern const char name[] __attribute__((visibility("hidden")))
EMBED(page_style, "page.css");
EMBED(page_widgets, "widgets.js");
EMBED(page_flame, "flame.js");
EMBED(page_tuning, "tuning.js");
EMBED(page_script, "page.js");

void page_begin(struct page *page)
{
    *page =
        (struct page){.json = {.out = &page->text, .compact = true}, .name_budget = NAME_BUDGET};
    buffer_printf(&page->text,
                  "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
                  "<meta name=\"generator\" content=\"hone " HONE_VERSION "\">\n"
                  "<title>hone report</title>\n<link rel=\"icon\" href=\"data:,\">\n"
                  "<style>\n%s</style>\n"
                  "<main><noscript>This report needs JavaScript.</noscript></main>\n"
                  "<script id=\"parts\" type=\"application/json\">",
                  page_style);
    json_begin_array(&page->json, NULL);
}

void page_share_room(struct page *page, size_t part_count)
{
    page->name_budget = NAME_BUDGET / part_count;
}

void page_name(struct page *page, const char *symbol, size_t *budget)
{
    struct buffer name = {0};
    buffer_symbol(&name, symbol);
    if (name.size > NAME_LENGTH_LIMIT) {
        for (name.size = NAME_LENGTH_LIMIT; (name.data[name.size] & 0xc0) == 0x80;)
            name.size--;
        buffer_text(&name, "\xe2\x80\xa6");
    }
    buffer_u8(&name, 0);
    size_t start = page->text.size;
    json_string(&page->json, NULL, (const char *)name.data);
    *budget -= MINIMUM(*budget, page->text.size - start + ROW_COST);
    buffer_free(&name);
}

bool page_write(struct page *page, const char *path, struct error *err)
{
    json_end_array(&page->json);
    buffer_printf(&page->text, "</script>\n<script>\n'use strict';\n%s%s%s%s</script>\n</html>\n",
                  page_widgets, page_flame, page_tuning, page_script);
    return write_whole_file(path, page->text.data, page->text.size, err);
}

void page_free(struct page *page)
{
    buffer_free(&page->text);
}
