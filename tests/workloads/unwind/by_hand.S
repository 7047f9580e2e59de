/* Frames of the kinds that hand-written assembly has. Each function calls the one in %rdi. */

	.macro function name
	.text
	.globl \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
	.endm

	.macro end name
	.cfi_endproc
	.size \name, . - \name
	.endm

/* As the dynamic loader's lazy resolver does. */
function frame_in_rbx
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rbx, 0
	mov %rsp, %rbx
	.cfi_def_cfa_register %rbx
	and $-64, %rsp
	sub $512, %rsp
	call *%rdi
	mov %rbx, %rsp
	.cfi_def_cfa_register %rsp
	pop %rbx
	.cfi_adjust_cfa_offset -8
	.cfi_restore %rbx
	ret
end frame_in_rbx

/* As OpenSSL does: the old stack pointer is kept in the new frame. */
function frame_by_expression
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	push %rbx
	.cfi_offset %rbx, -16
	sub $200, %rsp
	and $-128, %rsp
	mov %rax, 24(%rsp)
	/* DW_CFA_def_cfa_expression: breg7 24, deref, plus_uconst 8 */
	.cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 8
	xor %ebx, %ebx
	call *%rdi
	mov 24(%rsp), %rsi
	.cfi_def_cfa %rsi, 8
	mov -8(%rsi), %rbx
	.cfi_restore %rbx
	mov %rsi, %rsp
	.cfi_def_cfa_register %rsp
	ret
end frame_by_expression

/* As vfork does, though here across a call. */
function return_in_register
	xchg %r12, (%rsp)
	.cfi_register %rip, %r12
	.cfi_offset %r12, -8
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	call *%rdi
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	xchg %r12, (%rsp)
	.cfi_restore %rip
	.cfi_restore %r12
	ret
end return_in_register

	.section .note.GNU-stack, "", @progbits
