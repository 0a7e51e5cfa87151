/* libhone-mimalloc.so.1, which only names mimalloc as its auxiliary filter. A linker writes no
 * dynamic section for a library without any input. */
const char hone_mimalloc_filter = 0;
