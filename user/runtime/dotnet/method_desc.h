/* Names a method by its MethodDesc, which leads to its module and so to that module's metadata. */
#pragma once

#include "runtime/dotnet/clr.h"
#include "runtime/dotnet/metadata.h"

bool method_desc_name(const struct clr *clr, uint64_t method, char name[METHOD_NAME_MAX]);
