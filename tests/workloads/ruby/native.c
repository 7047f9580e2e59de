/* An extension for scenes.rb. It declares what it uses of Ruby, so that one build fits all. */
#include <stdlib.h>
#include <time.h>

typedef unsigned long VALUE;

VALUE rb_define_module(const char *name);
void rb_define_singleton_method(VALUE object, const char *name, VALUE (*function)(VALUE, VALUE),
				int argument_count);
VALUE rb_intern(const char *name);
VALUE rb_yield(VALUE value);
VALUE rb_funcall(VALUE object, VALUE method, int argument_count, ...);
VALUE rb_protect(VALUE (*function)(VALUE), VALUE argument, int *state);
double rb_num2dbl(VALUE number);
unsigned long rb_num2ulong(VALUE number);
void *rb_thread_call_without_gvl(void *(*function)(void *), void *argument, void (*unblock)(void *),
				 void *unblock_argument);
void Init_native(void);

/* Keeps a call from becoming a jump. */
static volatile VALUE sink;

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void *native_spin(void *seconds)
{
	for (double end = cpu_seconds() + *(double *)seconds; cpu_seconds() < end;) {
		for (int i = 0; i < 100000; i++)
			sink++;
	}
	return NULL;
}

static VALUE spin_with_lock(VALUE self, VALUE seconds)
{
	sink = (VALUE)native_spin(&(double){rb_num2dbl(seconds)});
	return self;
}

static VALUE spin_without_lock(VALUE self, VALUE seconds)
{
	rb_thread_call_without_gvl(native_spin, &(double){rb_num2dbl(seconds)}, NULL, NULL);
	return self;
}

static VALUE spin_while_spoiled(VALUE self, VALUE address)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	volatile VALUE *word = (VALUE *)rb_num2ulong(address);
	VALUE kept = *word;

	*word = 0x1000;
	native_spin(&(double){0.05});
	*word = kept;
	return self;
}

static VALUE native_yield(VALUE self, VALUE value)
{
	sink = rb_yield(value);
	return self;
}

static VALUE call_max(VALUE object)
{
	sink = rb_funcall(object, rb_intern("max"), 0);
	return object;
}

/* It comes to Ruby code again through two more functions in C: its own, and Array#max. */
static VALUE native_protect(VALUE self, VALUE object)
{
	int state;

	rb_protect(call_max, object, &state);
	return self;
}

void Init_native(void)
{
	VALUE module = rb_define_module("Native");

	rb_define_singleton_method(module, "spin", spin_with_lock, 1);
	rb_define_singleton_method(module, "spin_without_lock", spin_without_lock, 1);
	rb_define_singleton_method(module, "spin_while_spoiled", spin_while_spoiled, 1);
	rb_define_singleton_method(module, "pass", native_yield, 1);
	rb_define_singleton_method(module, "protect", native_protect, 1);
}
