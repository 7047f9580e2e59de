/*
 * The few kernel types that the BPF programs name, as BTF of their own. For each of ours libbpf
 * searches all of the kernel's, which would take a third of start-up.
 *
 * Fields, sizes and enumerators relocate as against the whole. Type ids do not, and a member that
 * is a pointer points to void, so bpf_core_type_id_kernel() and bpf_core_type_matches() are out.
 */
#pragma once

struct btf;

/* The caller frees it. NULL without memory, or for a kind of type that is unknown here. */
struct btf *kernel_types_select(const struct btf *kernel, const struct btf *programs);

/* libbpf takes such BTF only by a path, which it wants before it shows the programs' own. */
struct kernel_types_file {
	int fd;
	char path[32];
};

/* Returns the path; or NULL where there can be none, and libbpf must search the whole. */
const char *kernel_types_file_init(struct kernel_types_file *file);
int kernel_types_file_fill(const struct kernel_types_file *file, const struct btf *kernel,
			   const struct btf *programs);
void kernel_types_file_deinit(struct kernel_types_file *file);
