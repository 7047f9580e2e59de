/* Frames of the kinds that hand-written assembly has. Each function calls its argument. */

#include "function.inc"

#ifdef __aarch64__

/* As code that realigns its stack does. */
function frame_in_register
	stp x19, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_rel_offset x19, 0
	.cfi_rel_offset x30, 8
	mov x19, sp
	.cfi_def_cfa_register x19
	sub x9, sp, #512
	and sp, x9, #-64
	blr x0
	mov sp, x19
	.cfi_def_cfa_register sp
	ldp x19, x30, [sp], #16
	.cfi_def_cfa_offset 0
	.cfi_restore x19
	.cfi_restore x30
	ret
end frame_in_register

/* The old stack pointer is kept in the new frame. */
function frame_by_expression
	stp x19, x30, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_rel_offset x19, 0
	.cfi_rel_offset x30, 8
	mov x9, sp
	.cfi_def_cfa_register x9
	sub x10, sp, #200
	and sp, x10, #-128
	str x9, [sp, #24]
	/* DW_CFA_def_cfa_expression: breg31 24, deref, plus_uconst 16 */
	.cfi_escape 0x0f, 5, 0x8f, 24, 0x06, 0x23, 16
	mov x19, #0
	blr x0
	ldr x9, [sp, #24]
	mov sp, x9
	.cfi_def_cfa sp, 16
	ldp x19, x30, [sp], #16
	.cfi_def_cfa_offset 0
	.cfi_restore x19
	.cfi_restore x30
	ret
end frame_by_expression

/* The return address never reaches this frame. */
function return_in_register
	str x20, [sp, #-16]!
	.cfi_adjust_cfa_offset 16
	.cfi_rel_offset x20, 0
	mov x20, x30
	.cfi_register x30, x20
	blr x0
	mov x30, x20
	.cfi_restore x30
	ldr x20, [sp], #16
	.cfi_def_cfa_offset 0
	.cfi_restore x20
	ret
end return_in_register

#else

/* As the dynamic loader's lazy resolver does. */
function frame_in_register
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
end frame_in_register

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

#endif

	.section .note.GNU-stack, "", @progbits
