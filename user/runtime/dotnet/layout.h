/*
 * Where the fields of CoreCLR's structures lie. .NET 10 describes all that are needed, in the JSON
 * of its contract descriptor. .NET 9 describes some of them, and .NET 8 none.
 */
#pragma once

#include "runtime/interpreter.h"
#include "runtime/reader.h"

/* In an interpreter's `own`. */
enum clr_fact {
	CLR_DAC_TABLE,
	CLR_DESCRIPTOR,
	CLR_IS_BUNDLE, /* one file holds the runtime, the program and its assemblies */
};

#define UNKNOWN_OFFSET UINT16_MAX

/*
 * Each row has our name, the descriptor's type and field, and the offsets in .NET 8 and 9 on
 * x86-64. The field "!" is the type's size.
 */
#define FOR_EACH_CLR_FIELD(row)                                                                           \
	row(map_top_level, "RangeSectionMap", "TopLevelData", 0, 0) row(                                  \
		fragment_next, "RangeSectionFragment", "Next", 0,                                         \
		0) row(fragment_section, "RangeSectionFragment", "RangeSection", 24,                      \
		       24) row(section_begin, "RangeSection", "RangeBegin", 0,                            \
			       0) row(section_end, "RangeSection", "RangeEndOpen", 8,                     \
				      8) row(section_flags, "RangeSection", "Flags", 16,                  \
					     16) row(section_module, "RangeSection", "R2RModule",         \
						     32, 32) row(section_heap, "RangeSection",            \
								 "HeapList", 40, 40)                      \
		row(heap_end, "CodeHeapListNode", "EndAddress", 24,                                       \
		    24) row(heap_map_base, "CodeHeapListNode", "MapBase", 32,                             \
			    32) row(heap_map, "CodeHeapListNode", "HeaderMap", 40,                        \
				    40) row(header_method, "RealCodeHeader", "MethodDesc", 24,            \
					    24) row(header_function_count, "RealCodeHeader",              \
						    "NumUnwindInfos", 32,                                 \
						    32) row(header_functions, "RealCodeHeader",           \
							    "UnwindInfos", 36, 36)                        \
			row(method_token, "MethodDesc", "Flags3AndTokenRemainder", 0,                     \
			    0) row(method_chunk_index, "MethodDesc", "ChunkIndex", 2,                     \
				   2) row(method_flags, "MethodDesc", "Flags", 6,                         \
					  6) row(dynamic_name, "DynamicMethodDesc", "MethodName",         \
						 24,                                                      \
						 32) row(chunk_size,                                      \
							 "MethodDescChunk", "!", 24, 24)                  \
				row(chunk_type, "MethodDescChunk", "MethodTable", 0,                      \
				    0) row(chunk_token, "MethodDescChunk", "FlagsAndTokenRange",          \
					   18, 18) row(type_module, "MethodTable", "Module", 24,          \
						       24) row(module_base, "Module", "Base",             \
							       UNKNOWN_OFFSET,                            \
							       288)                                       \
					row(module_assembly, "Module", "PEAssembly", 272,                 \
					    280) row(module_emitted, "Module", "DynamicMetadata",         \
						     1688, 1120) row(module_precompiled, "Module",        \
								     "ReadyToRunInfo", 1152, 984)         \
						row(assembly_image, "PEAssembly", "PEImage", 8, 8) row(   \
							image_layout,                                     \
							"PEImage",                                        \
							"LoadedImageLayout",                              \
							120, 120) row(layout_base,                        \
								      "PEImageLayout", "Base", 8,         \
								      8) row(emitted_size,                \
									     "DynamicMetadata",           \
									     "Size", 0, 0)                \
							row(emitted_data, "DynamicMetadata",              \
							    "Data",                                       \
							    16,                                           \
							    4) row(precompiled_header,                    \
								   "ReadyToRunInfo",                      \
								   "ReadyToRunHeader", 16,                \
								   16) row(precompiled_composite,         \
									   "ReadyToRunInfo",              \
									   "CompositeInfo", 40,           \
									   40) row(precompiled_functions, \
										   "ReadyToRunInf"        \
										   "o",                   \
										   "RuntimeFuncti"        \
										   "ons",                 \
										   80, 80)                \
								row(precompiled_count,                    \
								    "ReadyToRunInfo",                     \
								    "NumRuntimeFunctions",                \
								    88, 88) row(precompiled_cold_count,   \
										"ReadyToRunInfo",         \
										"NumHotColdMap",          \
										104, 104)                 \
									row(precompiled_thunks,           \
									    "ReadyToRunInfo",             \
									    "DelayLoadMethodCallT"        \
									    "hunks",                      \
									    112,                          \
									    112) row(precompiled_methods, \
										     "ReadyToRunI"        \
										     "nfo",               \
										     "EntryPointT"        \
										     "oMethodDesc"        \
										     "Map",               \
										     432, 432)            \
										row(hash_buckets,         \
										    "HashMap",            \
										    "Buckets", 16,        \
										    16)

#define CLR_FIELD_MEMBER(name, type, field, in_8, in_9) uint16_t name;

struct clr_layout {
	uint32_t version;  /* the major one */
	uint64_t code_map; /* the address of the RangeSectionMap */
	/*
	 * How much later a field may lie whose offset is not described. Locks are larger with glibc
	 * on arm64, so there the few fields that follow one are searched for.
	 */
	uint16_t slack;
	FOR_EACH_CLR_FIELD(CLR_FIELD_MEMBER)
};

/* Whether assemblies may have been appended to this program, as to a single-file one. */
bool clr_is_bundle(struct elf_file *file);
/* An interpreter_type's `recognise`. */
int clr_recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
		  struct bd_error *error);
/* -EAGAIN if the runtime has not started or has gone; -ENOTSUP if its descriptor is not understood.
 */
int clr_read_layout(struct runtime_reader *reader, const struct interpreter *interpreter,
		    struct clr_layout *layout);
