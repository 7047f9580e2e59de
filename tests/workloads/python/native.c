/* What scenes.py calls through ctypes. */
#include <stdint.h>

#include "spin.h"

void *PyObject_CallObject(void *callable, void *arguments);
void Py_DecRef(void *object);

void native_spin(int milliseconds);
void native_caller(void *callable);
void native_mark(void);
void native_spoiler(uint64_t *word, uint64_t value, int milliseconds);

void native_spin(int milliseconds)
{
	SPIN_MS(milliseconds);
}

void native_caller(void *callable)
{
	Py_DecRef(PyObject_CallObject(callable, 0));
	__asm__ volatile(""); /* no tail call */
}

/* Damages one word of the interpreter's memory, for as long as the interpreter is not looking. */
void native_spoiler(uint64_t *word, uint64_t value, int milliseconds)
{
	uint64_t saved = __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST);

	SPIN_MS(milliseconds);
	__atomic_store_n(word, saved, __ATOMIC_SEQ_CST);
}

/* A place for a probe. */
void native_mark(void)
{
	__asm__ volatile("");
}
