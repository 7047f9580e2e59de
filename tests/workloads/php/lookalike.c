/* A library that looks like a thread-safe PHP. With WHOLE it looks like the usual build. */
#ifndef RELEASE
#define RELEASE ""
#endif

const char banner[] = "X-Powered-By: PHP/" RELEASE;

void zend_call_function(void);

#ifdef WHOLE
void execute_ex(void (*handler)(void));
void seldom(void) __attribute__((cold));

volatile long executor_globals;

void execute_ex(void (*handler)(void))
{
	for (int i = 0; i < 2; i++) {
		if (executor_globals)
			seldom();
		handler();
		handler();
	}
}

void zend_call_function(void)
{
}
#else
/* Smaller files are not looked at. */
void zend_call_function(void)
{
	__asm__(".skip 1 << 20");
}
#endif
