/* A panic aborts the probe, so these tables would be a tenth of its size for nothing. The C
   library's start-up code refers to its own. */
SECTIONS { /DISCARD/ : { *(EXCLUDE_FILE(*crt*.o) .eh_frame) *(.gcc_except_table*) } } INSERT AFTER .text;
