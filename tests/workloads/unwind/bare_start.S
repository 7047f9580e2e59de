/* An entry point with no unwind tables, as programs linked against an old glibc have. */
	.text
	.globl	_start
	.type	_start, @function
_start:
#ifdef LANDING
	endbr64
#endif
	xor	%ebp, %ebp
	mov	%rdx, %r9
	pop	%rsi
	mov	%rsp, %rdx
	and	$-16, %rsp
	push	%rax
	push	%rsp
	xor	%r8d, %r8d
	xor	%ecx, %ecx
	lea	main(%rip), %rdi
	call	__libc_start_main@PLT
	hlt
	.size	_start, . - _start

	.section .note.GNU-stack, "", @progbits
