/* Lets the counters and the bitmap be mapped over, whatever the linker and the order of its inputs.
 *
 * An empty, aligned piece makes its section start on a page. If the piece is the last, the section
 * ends on one too. If it is not (under LTO, or when this library comes early on the command line),
 * the section that follows is one of those below, so the rest of the page is only padding. */
#include "store/page.h"

#if defined(__aarch64__)
#define FEATURE_PROPERTY 0xc0000000
#else
#define FEATURE_PROPERTY 0xc0000002
#endif

.macro piece section, label
    .section \section, "aw", %progbits
    .balign LARGEST_PAGE
    .globl \label
    .hidden \label
\label:
.endm

piece __llvm_prf_cnts, hone_counters_piece
piece __llvm_prf_bits, hone_bitmap_piece
piece __llvm_prf_vals, hone_heads_piece
piece __llvm_prf_data, hone_records_piece
piece __llvm_prf_end, hone_end_piece
    .byte 0

/* One table refers to them all, so that --gc-sections keeps them. */
    .section .data.rel.ro, "aw", %progbits
    .balign 8
    .globl hone_pieces
    .hidden hone_pieces
hone_pieces:
    .quad hone_counters_piece, hone_bitmap_piece, hone_heads_piece, hone_records_piece
    .quad hone_end_piece

    .section .note.GNU-stack, "", %progbits

/* There is no code here, so it must not be why a program loses IBT and SHSTK, or BTI and PAC. */
    .section .note.gnu.property, "a", %note
    .balign 8
    .long 4, 16, 5
    .asciz "GNU"
    .long FEATURE_PROPERTY, 4, 3, 0
