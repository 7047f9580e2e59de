/* Prints the way to Ruby's flag `during_gc`, from the code of rb_during_gc() on stdin. */
#include <stdio.h>
#include <string.h>

#include "runtime/ruby/hidden.h"

int main(int argc, char **argv)
{
	uint8_t code[256];
	size_t size = fread(code, 1, sizeof(code), stdin);
	bool is_arm64 = argc > 1 && strcmp(argv[1], "arm64") == 0;
	struct ruby_gc_flag flag =
		(is_arm64 ? ruby_gc_flag_arm64 : ruby_gc_flag_x86_64)(code, size);

	printf("%u %u %u\n", flag.vm_objspace, flag.objspace_byte, flag.mask);
	return 0;
}
