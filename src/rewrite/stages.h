/* A driver is a table of stages. This runs one, and has the stages that both drivers share. */
#pragma once
#include "rewrite/rewrite.h"

typedef bool stage_function(struct rewrite *rw, struct error *err);
typedef void stage_dump(const struct rewrite *rw, struct buffer *out);

struct stage {
    const char *name;
    /* One of these two is set. */
    stage_function *run;
    void (*pass)(struct plan *plan);
    stage_dump *dump;
    bool is_optional; /* --disable-pass may turn it off */
};

bool run_stages(struct rewrite *rw, const struct stage *stages, size_t count, struct error *err);

/* Reports the time since `start` and the stage's dump, if the settings ask for them. */
void report_stage(const struct rewrite *rw, const struct stage *stage, double start);

stage_function run_cfg, run_measure, run_place, run_encode, run_symbols, run_finish, run_verify;
