/* The jobs that load and close binaries, for the cache in code.c. */
#pragma once

#include "collector/code.h"

/* Opens the file if need be, and looks up the wanted sites. False without memory. */
bool code_start_loading(struct code_cache *cache, struct code *code);
/* Even closing a file can block. */
void code_start_closing(struct code_cache *cache, struct code *code);
/* Once for each binary. */
void code_warn(struct code_cache *cache, struct code *code, const char *reason);
