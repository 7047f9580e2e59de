/* Fires one static probe from two places, and another only while a tracer has asked for it. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier,cert-*) */
#include <sys/sdt.h>

#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short

SEMAPHORE shop_order_semaphore, shop_audit_semaphore;

__attribute__((noinline)) static void by_phone(int item)
{
	DTRACE_PROBE1(shop, order, item);
}

__attribute__((noinline)) static void by_mail(int item)
{
	DTRACE_PROBE1(shop, order, item + 1);
	if (shop_audit_semaphore)
		DTRACE_PROBE(shop, audit);
}

int main(void)
{
	for (int i = 0; i < 100; i++) {
		by_phone(i);
		by_mail(i);
		by_mail(-i);
	}
	return 0;
}
