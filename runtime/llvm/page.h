/* Constants of the architecture, for C and for assembly. */
#pragma once

#if defined(__aarch64__)
#define SLOT_ALIGNMENT 65536 /* the largest page size */
#define FEATURE_PROPERTY 0xc0000000
#else
#define SLOT_ALIGNMENT 4096
#define FEATURE_PROPERTY 0xc0000002
#endif
