/* The kernel's types that differ between architectures. kernel.h includes this. */
#pragma once

struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8;
	unsigned long ax, cx, dx, si, di, orig_ax, ip, sp;
	unsigned long cs;
};

struct thread_struct {
	unsigned long fsbase;
};
