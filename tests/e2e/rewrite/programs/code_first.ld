/* Fedora's layout: code right behind the headers. Every segment starts a page, so no gap between
 * them can hold more program headers. */
SECTIONS {
    . = SIZEOF_HEADERS;
    .init : { KEEP(*(.init)) }
    .plt : { *(.plt) }
    .plt.got : { *(.plt.got) }
    .text : { *(.text .text.*) }
    .fini : { KEEP(*(.fini)) }
    . = ALIGN(CONSTANT(MAXPAGESIZE));
    .interp : { *(.interp) }
    .dynsym : { *(.dynsym) }
    .rela.dyn : { *(.rela.init_array .rela.fini_array .rela.data* .rela.got) }
    .rela.plt : { *(.rela.plt) }
    .rodata : { *(.rodata .rodata.*) }
    .eh_frame_hdr : { *(.eh_frame_hdr) }
    .eh_frame : { KEEP(*(.eh_frame)) }
    . = ALIGN(CONSTANT(MAXPAGESIZE));
    .tdata : { *(.tdata) }
    .tbss : { *(.tbss) }
    .init_array : { KEEP(*(.init_array)) }
    .fini_array : { KEEP(*(.fini_array)) }
    .dynamic : { *(.dynamic) }
    .got : { *(.got) }
    .got.plt : { *(.got.plt) }
    .data : { *(.data .data.*) }
    .bss : { *(.bss .bss.*) }
}
