/* The records of .eh_frame: which code each describes, and how. */
#pragma once
#include "base/error.h"
#include "base/vector.h"

struct cie {
    uint64_t offset; /* in the section */
    const uint8_t *program;
    uint32_t program_size;
    uint32_t code_alignment;
    int32_t data_alignment;
    uint8_t return_column;
    uint8_t address_encoding, lsda_encoding, personality_encoding; /* or DW_EH_PE_omit */
    uint64_t personality;
    bool has_augmentation_data;
    char marks[4]; /* the augmentation letters that have no data, such as S for a signal frame */
};

struct fde {
    uint64_t start;
    uint64_t lsda; /* 0 without one */
    const uint8_t *program;
    uint32_t program_size;
    uint32_t size;
    uint32_t cie;
};

struct frames {
    VECTOR(struct cie) cies;
    VECTOR(struct fde) fdes; /* in the section's order */
};

/* The records point into `data`, which lies at `address`. */
bool frames_read(struct frames *frames, const uint8_t *data, size_t size, uint64_t address,
                 const char *path, struct error *err);
void frames_free(struct frames *frames);
