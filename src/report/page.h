/* The HTML report: one file that needs no network. Its parts are JSON, which the script in
 * page/page.js draws, so that no name from a profile is ever read as markup. */
#pragma once
#include "base/error.h"
#include "profile/call_tree.h"
#include "report/json.h"

struct page {
    struct buffer text;
    struct json json;   /* inside the array of parts */
    size_t name_budget; /* bytes, for each part */
};

void page_begin(struct page *page);
void page_free(struct page *page);

/* Call it before adding more than one part. */
void page_share_room(struct page *page, size_t part_count);

/* A flame graph if the tree has callers, and a table of functions. */
void page_add_profile(struct page *page, const char *path, const char *kind,
                      const struct call_tree *tree);

/* Each function's own share of the main metric in two profiles of one kind. */
void page_add_difference(struct page *page, const char *const paths[2],
                         const struct call_tree trees[2]);

/* Adds a function's name, demangled and cut to a length that can be read. Takes its bytes from
 * `budget`, which stops at 0. */
void page_name(struct page *page, const char *symbol, size_t *budget);

bool page_write(struct page *page, const char *path, struct error *err);
