/* Counting makes this so large that its copies need more than one island, and the far ones are out
 * of the original's reach. */
#include "functions.h"

    first_case

.macro bulky name
case \name
    enter
    bl left_behind
    cmn w0, 1
    b.eq 1f
    leave
1:  .fill 1 << 20, 4, 0x9c000000 /* ldr q0, . */
    leave
end \name
.endm

function left_behind
    add w0, w0, 9
    ret
end left_behind

bulky first
bulky second
bulky third
bulky fourth

    last_case
    .lcomm gap, 90 << 20
