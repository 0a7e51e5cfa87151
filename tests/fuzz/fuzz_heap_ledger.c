/* A ledger that reads must, written again, give the same totals. */
#include "fuzz.h"
#include "profile/heap/ledger.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct file file = {.path = "input", .data = data, .size = size};
    struct error err;
    struct ledger ledger = {0}, again = {0};
    struct heap_capture capture = {0};
    struct buffer written = {0};
    if (ledger_read(&file, &ledger, &err)) {
        ledger_write(&ledger, &written);
        file.data = written.data;
        file.size = written.size;
        bool ok = ledger_read(&file, &again, &err) && ledger_read_capture(&file, &capture, &err);
        assert(ok && ledger_totals(&ledger).size == ledger_totals(&again).size);
    }
    heap_capture_free(&capture);
    buffer_free(&written);
    ledger_free(&again);
    ledger_free(&ledger);
    return 0;
}
