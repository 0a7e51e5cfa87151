/* Sums the profiles that `hone optimize` takes into one edge profile of its binary. Those of other
 * builds are summed for each build, and then matched to the binary. */
#pragma once
#include "base/file.h"
#include "base/listener.h"
#include "rewrite/counts/stale/transfer.h"

struct training_settings {
    bool allows_stale;
    /* The files that were profiled, where a profile needs them: earlier builds, and tuned files. */
    const_string_vector old_binaries;

    /* For recordings. */
    bool is_preaggregated; /* every input that is of no other kind */
    bool wants_samples;    /* and not their branch records */
    bool ignores_build_ids;
    const_string_vector processes; /* as a thread filter has them */

    uint64_t shuffle_seed; /* see transfer_profile */
};

struct training;

/* Returns NULL if an old binary cannot be used. */
struct training *training_start(const struct binary *binary,
                                const struct training_settings *settings,
                                const struct listener *listener, struct error *err);
/* If it fails it has added nothing. */
bool training_add(struct training *training, const struct file *file, uint64_t weight,
                  struct error *err);
/* Fills an empty profile, and settles it. `match` stays zeroed unless a profile was stale. */
bool training_finish(struct training *training, struct edge_profile *profile,
                     struct match_report *match, struct error *err);
/* Takes NULL. */
void training_free(struct training *training);

/* All of those steps. Each path is a file or a folder. */
bool read_training_data(const struct binary *binary, const const_string_vector *paths,
                        const struct training_settings *settings, struct edge_profile *profile,
                        struct match_report *match, const struct listener *listener,
                        struct error *err);

/* Whether so little matched that training again would pay. */
bool is_worn_out(const struct match_report *match);

/* Lists the functions of a settled profile by name, and gives it signatures. It can then be shown
 * and matched without the binary. */
void describe_binary(const struct binary *binary, struct edge_profile *profile);

/* Counts the profiles among the inputs that no output may replace, before they are read. */
void protect_profiles(const const_string_vector *paths);
