/* A program that embeds libpython. */
int Py_BytesMain(int argc, char **argv);

/* Without PIC, naming this moves it out of the library and into the program. */
extern char PyCode_Type[];

int main(int argc, char **argv)
{
	return Py_BytesMain(argc, argv) + !*(volatile char *)PyCode_Type;
}
