/* x86-64 functions whose tables hold no rule: falsely for some, and truly for the others. */

#include "function.inc"

function leaf
	lea 1(%rdi), %rax
	ret
end leaf

/* As gcc calls a function that it knows not to need an aligned stack. */
function calls_unaligned
	call leaf
	call leaf
	ret
end calls_unaligned

function pushes
	push %rbx
	mov %rdi, %rbx
	call calls_unaligned
	add %rbx, %rax
	pop %rbx
	ret
end pushes

function main
	sub $24, %rsp
	call pushes
	xor %eax, %eax
	add $24, %rsp
	ret
end main

	.section .note.GNU-stack, "", @progbits
