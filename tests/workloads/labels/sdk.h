/* As much of an OpenTelemetry SDK as publishes a thread's context. */
#pragma once

/* Adds a key to the process context, and returns its index. */
int sdk_add_key(const char *name);
/* Attaches a span whose trace id is 16 times `trace`, and whose span id is 8 times `span`. */
void sdk_begin(unsigned char trace, unsigned char span);
void sdk_set(int key, const char *value);
void sdk_end(void);
