# Each runtime compiles the store with flags of its own. This target keeps it building alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hone_store OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_options(hone_store PRIVATE -ffreestanding)
