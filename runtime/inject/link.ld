/* The injected runtime as one flat piece: see descriptor.h. It has no data to write or relocate. */
SECTIONS
{
  . = 0;
  .text : {
    hone_descriptor = .;
    LONG(hone_on_entry) LONG(hone_on_init) LONG(hone_on_fini)
    LONG(hone_probe) LONG(hone_atomic_probe)
    LONG(hone_check_fork) LONG(hone_check_fork_after_call)
    LONG(hone_frames) LONG(hone_frames_end)
    LONG(hone_before_system_call)
    . = 256;
    *(.text .text.*)
    *(.rodata .rodata.*)
  } =0
  .eh_frame : { hone_frames = .; KEEP(*(.eh_frame)) hone_frames_end = .; }
  .data : { *(.data .data.* .bss .bss.* COMMON) }
  /DISCARD/ : { *(.note.* .comment) }
  ASSERT(SIZEOF(.data) == 0, "the injected runtime must not have static data")
  ASSERT(. <= 0x10000, "the injected runtime runs into its state")
}
EXTERN(hone_on_entry hone_on_init hone_on_fini hone_probe hone_atomic_probe hone_check_fork
       hone_check_fork_after_call hone_before_system_call)
ENTRY(hone_on_entry)
