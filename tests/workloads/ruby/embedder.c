/* Loads libruby after it has started, as a plug-in would, and runs it as the command does. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
	void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
	void (*init_stack)(void *) = dlsym(library, "ruby_init_stack");
	void (*init)(void) = dlsym(library, "ruby_init");
	void *(*options)(int, char **) = dlsym(library, "ruby_options");
	int (*run_node)(void *) = dlsym(library, "ruby_run_node");
	volatile int status;

	if (!init_stack || !init || !options || !run_node)
		return 1;
	init_stack(&library);
	init();
	status = run_node(options(argc - 1, argv + 1));
	return status;
}
