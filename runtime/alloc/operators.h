/* operator new and delete, and the forms of new that take MemProf's hint. */
#pragma once

/* Call it once, at start-up. */
void prepare_operators(void);
