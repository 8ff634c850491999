/* A small part, laid over the memory of Arm's MPS2 boards. The link fails if the firmware outgrows it. */
MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 64K
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 16K
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
  /* First, so that an overflow leaves the memory rather than spoil the variables. */
  .stack (NOLOAD) : { *(.stack) } > ram
  .bss : { zeros_begin = .; *(.bss*) zeros_end = .; } > ram
  .data : { *(.data*) } > ram
  /DISCARD/ : { *(.ARM.exidx*) }
}
ASSERT(SIZEOF(.data) == 0, "nothing copies initial values into the RAM")
