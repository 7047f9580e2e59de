# Functions without sizes, beside others that stripping takes the names of.
	.text
	.globl	described, bare, sized, sized_alias, __sized
	.type	described, @function
described:
	.cfi_startproc
	.skip	16, 0x90
	.cfi_endproc
	.type	private, @function
private:
	.skip	16, 0x90
	.size	private, 16
	.type	bare, @function
bare:
	.skip	16, 0x90
	.type	neighbour, @function
neighbour:
	.skip	16, 0x90
	.size	neighbour, 16

	.type	sized, @function
	.type	sized_alias, @function
	.type	__sized, @function
__sized:
sized_alias:
sized:
	.skip	4, 0x90
label:
	.skip	4, 0x90
	.type	nested, @function
nested:
	.skip	4, 0x90
	.size	nested, 4
	.skip	4, 0x90
	.size	sized, 16
	.size	sized_alias, 16
	.size	__sized, 16
	.skip	16, 0xcc

# As in a vDSO: an exported jump to code that has an unwind entry and no symbol.
	.globl	__vdso_jump
	.type	__vdso_jump, @function
__vdso_jump:
	jmp	1f
	.size	__vdso_jump, . - __vdso_jump
	.balign	16, 0xcc
1:	.cfi_startproc
	.skip	16, 0x90
	.cfi_endproc
	.cfi_startproc
	.skip	16, 0x90
	.cfi_endproc
	.section .note.GNU-stack, "", @progbits
