/* libiberty's demanglers, without the macro that their header shares with base/util.h. */
#pragma once

#pragma push_macro("ARRAY_SIZE")
#undef ARRAY_SIZE
#include <libiberty/demangle.h>
#pragma pop_macro("ARRAY_SIZE")
