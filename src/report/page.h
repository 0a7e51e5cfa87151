/* The HTML report: one file that needs no network. Its parts are JSON, which the scripts in page/
 * draw, so that no name from a profile is ever read as markup. */
#pragma once
#include "base/error.h"
#include "profile/call_tree.h"
#include "report/json.h"

struct page {
    struct buffer text;
    struct json json;   /* inside the array of parts */
    size_t part_budget; /* bytes */
};

void page_begin(struct page *page);
void page_free(struct page *page);

/* Divides the page's size limit among its parts. Call it before adding more than one. */
void page_share_room(struct page *page, size_t part_count);

/* A tree that does not fit has its smallest entries merged, and the page says so. */
void page_add_profile(struct page *page, const char *path, const char *kind,
                      const struct call_tree *tree, bool opens_on_threads);

/* Compares the page's two profiles, which are added after it. It takes no room. */
void page_add_difference(struct page *page);

/* Adds a function's demangled name. A long one is an array of a short form and the whole name. */
void page_name(struct page *page, const char *symbol);

bool page_write(struct page *page, const char *path, struct error *err);
