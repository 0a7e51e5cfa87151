/* What `hone show`, `diff` and `export` say of edge profiles, which must be settled. */
#pragma once
#include "profile/call_tree.h"
#include "profile/edges/edges.h"
#include "report/json.h"

/* Each adds members to `json` if that is set, else lines to `text`. */
void describe_edge_totals(const struct edge_profile *profile, struct buffer *text,
                          struct json *json);
void describe_edge_profile(const struct edge_profile *profile, size_t top, struct buffer *text,
                           struct json *json);
void compare_edge_profiles(const struct edge_profile *a, const struct edge_profile *b, size_t top,
                           struct buffer *text, struct json *json);

void edge_profile_to_tree(const struct edge_profile *profile, struct call_tree *tree);
