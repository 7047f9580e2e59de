/* Three million unwind rows that never run, in 3,000 functions. */

	.text
	.rept 3000
	.cfi_startproc
	.rept 25
	/* Twenty times: advance one byte and widen the frame, advance and narrow it. */
#define TWO_ROWS 0x41, 0x0e, 16, 0x41, 0x0e, 8
#define TEN_ROWS TWO_ROWS, TWO_ROWS, TWO_ROWS, TWO_ROWS, TWO_ROWS
	.cfi_escape TEN_ROWS, TEN_ROWS, TEN_ROWS, TEN_ROWS
	.endr
	.fill 1000, 1, 0x90
	ret
	.cfi_endproc
	.endr

	.section .note.GNU-stack, "", @progbits
