#include "base/assert.h"

#ifdef BD_SANITIZED
assertion_handler_fn assertion_handler = assertion_abort;
#else
assertion_handler_fn assertion_handler;
#endif
