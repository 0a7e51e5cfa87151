/* The pages of `optimize --report` and `tune --report`, and a bundle's part of a page. */
#pragma once
#include "report/page.h"
#include "tune/tuning.h"

/* For use before the work: fails if the page could not be written, or would replace one of the
 * binaries. This and the two writers succeed at once if `path` is NULL. */
bool check_tuning_page(const char *path, const char *binary, const char *output, struct error *err);

bool write_optimization_page(const char *path, const char *binary, const char *output,
                             const struct optimize_report *report, struct error *err);
bool write_tuning_page(const char *path, const struct tuning_request *request,
                       const struct tuning_result *result, struct error *err);

/* `check` says what the check found, and may be NULL. */
void page_add_bundle(struct page *page, const struct bundle *bundle, const char *check);
