/*
 * Copies the few kernel types that the BPF programs name into a small BTF. For each such type
 * libbpf would otherwise search all of the kernel's BTF, which takes a third of start-up.
 *
 * Fields, sizes and enumerators relocate as they do with the full BTF. Type ids differ, and pointer
 * members point to void, so bpf_core_type_id_kernel() and bpf_core_type_matches() do not work.
 */
#pragma once

struct btf;

/* The caller frees it. NULL without memory, or for a kind of type that is unknown here. */
struct btf *kernel_types_select(const struct btf *kernel, const struct btf *programs);

/* libbpf takes custom BTF only as a path, and needs the path before it opens the object. */
struct kernel_types_file {
	int fd;
	char path[32];
};

/* Returns the path; or NULL where there can be none, and libbpf must search the whole. */
const char *kernel_types_file_init(struct kernel_types_file *file);
int kernel_types_file_fill(const struct kernel_types_file *file, const struct btf *kernel,
			   const struct btf *programs);
void kernel_types_file_deinit(struct kernel_types_file *file);
