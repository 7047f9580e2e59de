#include "runtime/hotspot/vm_structs.h"

#include <stdio.h>

#include "base/text.h"

#define ROWS_MAX 8192
#define SPELLINGS_MAX 3
#define NAME_BYTES 96

/* Where a release has several, the first of them counts. */
static const char *const spellings[VM_FIELDS][SPELLINGS_MAX] = {
	[VM_MAJOR_VERSION] = {"Abstract_VM_Version::_vm_major_version"},
	[VM_CALL_STUB_RETURN] = {"StubRoutines::_call_stub_return_address"},
	[VM_INTERPRETER] = {"AbstractInterpreter::_code"},
	[VM_COLLECTED_HEAP] = {"Universe::_collectedHeap"},
	[VM_PERF_MEMORY] = {"PerfMemory::_start"},
	[HEAP_COLLECTIONS] = {"CollectedHeap::_total_collections"},
	[CODE_HEAP_MEMORY] = {"CodeHeap::_memory"},
	[CODE_HEAP_SEGMAP] = {"CodeHeap::_segmap"},
	[CODE_HEAP_LOG2_SEGMENT] = {"CodeHeap::_log2_segment_size"},
	[SPACE_START] = {"VirtualSpace::_low_boundary"},
	[SPACE_END] = {"VirtualSpace::_high_boundary"},
	[SPACE_COMMITTED] = {"VirtualSpace::_high"},
	[BLOCK_BYTES] = {"HeapBlock"},
	[BLOCK_USED] = {"HeapBlock::Header::_used"},
	[BLOB_NAME] = {"CodeBlob::_name"},
	[BLOB_SIZE] = {"CodeBlob::_size"},
	[BLOB_FRAME_SIZE] = {"CodeBlob::_frame_size"},
	[BLOB_FRAME_COMPLETE] = {"CodeBlob::_frame_complete_offset"},
	[BLOB_CODE] = {"CodeBlob::_code_begin", "CodeBlob::_code_offset"},
	[BLOB_CODE_END] = {"CodeBlob::_code_end", "CodeBlob::_data_offset"},
	[NMETHOD_METHOD] = {"nmethod::_method", "CompiledMethod::_method"},
	[NMETHOD_COMPILE_ID] = {"nmethod::_compile_id"},
	[NMETHOD_ENTRY_BCI] = {"nmethod::_entry_bci"},
	[NMETHOD_ENTRY] = {"nmethod::_entry_point", "nmethod::_entry_offset"},
	[NMETHOD_VERIFIED_ENTRY] = {"nmethod::_verified_entry_point",
				    "nmethod::_verified_entry_offset"},
	[NMETHOD_OSR_ENTRY] = {"nmethod::_osr_entry_point"},
	[NMETHOD_STUBS] = {"nmethod::_stub_offset"},
	[NMETHOD_EXCEPTION_HANDLER] = {"nmethod::_exception_offset"},
	[NMETHOD_DEOPT_HANDLER] = {"nmethod::_deoptimize_offset",
				   "CompiledMethod::_deopt_handler_begin",
				   "nmethod::_deopt_handler_offset"},
	[NMETHOD_DEOPT_MH_HANDLER] = {"nmethod::_deoptimize_mh_offset",
				      "CompiledMethod::_deopt_mh_handler_begin",
				      "nmethod::_deopt_mh_handler_offset"},
	[NMETHOD_ORIGINAL_PC] = {"nmethod::_orig_pc_offset"},
	[NMETHOD_PCS] = {"nmethod::_scopes_pcs_offset"},
	[NMETHOD_SCOPES] = {"nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin"},
	[PC_DESC_BYTES] = {"PcDesc"},
	[PC_DESC_OFFSET] = {"PcDesc::_pc_offset"},
	[PC_DESC_SCOPE] = {"PcDesc::_scope_decode_offset"},
	[PC_DESC_FLAGS] = {"PcDesc::_flags"},
	[QUEUE_BUFFER] = {"StubQueue::_stub_buffer"},
	[QUEUE_BEGIN] = {"StubQueue::_queue_begin"},
	[QUEUE_END] = {"StubQueue::_queue_end"},
	[CODELET_BYTES] = {"InterpreterCodelet"},
	[CODELET_SIZE] = {"InterpreterCodelet::_size"},
	[CODELET_DESCRIPTION] = {"InterpreterCodelet::_description"},
	[METHOD_CONST] = {"Method::_constMethod"},
	[CONST_METHOD_BYTES] = {"ConstMethod"},
	[CONST_METHOD_WORDS] = {"ConstMethod::_constMethod_size"},
	[CONST_METHOD_POOL] = {"ConstMethod::_constants"},
	[CONST_METHOD_FLAGS] = {"ConstMethod::_flags", "ConstMethod::_flags._flags"},
	[CONST_METHOD_CODE_SIZE] = {"ConstMethod::_code_size"},
	[CONST_METHOD_NAME] = {"ConstMethod::_name_index"},
	[POOL_BYTES] = {"ConstantPool"},
	[POOL_LENGTH] = {"ConstantPool::_length"},
	[POOL_HOLDER] = {"ConstantPool::_pool_holder"},
	[POOL_CACHE] = {"ConstantPool::_cache"},
	[KLASS_NAME] = {"Klass::_name"},
	[KLASS_LOADER_DATA] = {"Klass::_class_loader_data", "InstanceKlass::_class_loader_data"},
	[SYMBOL_LENGTH] = {"Symbol::_length"},
	[SYMBOL_BODY] = {"Symbol::_body"},

	[VM_CODE_HEAP] = {"CodeCache::_heap"},
	[VM_CODE_HEAPS] = {"CodeCache::_heaps"},
	[ARRAY_LENGTH] = {"GrowableArrayBase::_len", "GenericGrowableArray::_len"},
	[ARRAY_DATA] = {"GrowableArray<int>::_data"},
	[NMETHOD_METADATA] = {"nmethod::_metadata_offset"},
	[NMETHOD_DEPENDENCIES] = {"nmethod::_dependencies_offset"},
	[NMETHOD_IMMUTABLE_DATA] = {"nmethod::_immutable_data"},
	[NMETHOD_IMMUTABLE_SIZE] = {"nmethod::_immutable_data_size"},
	[BLOB_MUTABLE_DATA] = {"CodeBlob::_mutable_data"},
	[BLOB_RELOCATION_SIZE] = {"CodeBlob::_relocation_size"},
	[KLASS_SOURCE_FILE] = {"InstanceKlass::_source_file_name_index"},
	[POOL_SOURCE_FILE] = {"ConstantPool::_source_file_name_index"},

	[VM_FIRST_THREAD] = {"Threads::_thread_list"},
	[THREAD_NEXT] = {"JavaThread::_next"},
	[VM_THREADS] = {"ThreadsSMRSupport::_java_thread_list"},
	[THREADS_LENGTH] = {"ThreadsList::_length"},
	[THREADS_ARRAY] = {"ThreadsList::_threads"},
	[THREAD_OS_THREAD] = {"JavaThread::_osthread", "Thread::_osthread"},
	[THREAD_OBJECT] = {"JavaThread::_threadObj"},
	[OS_THREAD_ID] = {"OSThread::_thread_id"},
	[VM_THREAD_KLASS] =
		{"vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]",
		 "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]"},
	[VM_STRING_KLASS] =
		{"vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]",
		 "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]"},
	[VM_OOP_BASE] = {"CompressedOops::_base", "CompressedOops::_narrow_oop._base",
			 "Universe::_narrow_oop._base"},
	[VM_OOP_SHIFT] = {"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
			  "Universe::_narrow_oop._shift"},
	[VM_KLASS_BASE] = {"CompressedKlassPointers::_base",
			   "CompressedKlassPointers::_narrow_klass._base",
			   "Universe::_narrow_klass._base"},
	[VM_KLASS_SHIFT] = {"CompressedKlassPointers::_shift",
			    "CompressedKlassPointers::_narrow_klass._shift",
			    "Universe::_narrow_klass._shift"},
	[KLASS_POOL] = {"InstanceKlass::_constants"},
	[KLASS_FIELDS] = {"InstanceKlass::_fields"},
	[KLASS_FIELD_STREAM] = {"InstanceKlass::_fieldinfo_stream"},
};

struct table_reading {
	struct runtime_reader *reader;
	uint64_t values[VM_SYMBOLS];
	struct vm_layout *layout;
	uint8_t ranks[VM_FIELDS]; /* which spelling each field was found by */
};

const char *vm_field_spelling(enum vm_field field, size_t index)
{
	return index < SPELLINGS_MAX ? spellings[field][index] : NULL;
}

/* Any other type is a pointer, or a structure of which only the offset matters. */
static struct vm_place place_of(uint64_t at, const char *type)
{
	static const struct {
		const char *name;
		uint8_t size;
		bool is_signed;
	} numbers[] = {
		{"int", 4, true},
		{"pid_t", 4, true},
		{"OSThread::thread_id_t", 4, true},
		{"unsigned int", 4, false},
		{"const uint", 4, false},
		{"u4", 4, false},
		{"int16_t", 2, true},
		{"u2", 2, false},
		{"uint16_t", 2, false},
		{"unsigned short", 2, false},
		{"bool", 1, false},
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (strcmp(type, numbers[i].name) == 0)
			return (struct vm_place){at, numbers[i].size, numbers[i].is_signed, false};
	}
	return (struct vm_place){at, sizeof(uint64_t), .is_handle = strcmp(type, "OopHandle") == 0};
}

static void add_row(struct table_reading *tables, const char *name, struct vm_place place)
{
	for (size_t field = 0; field < VM_FIELDS; field++) {
		struct vm_place *known = &tables->layout->fields[field];

		for (size_t rank = 0; vm_field_spelling(field, rank); rank++) {
			if (*name != *spellings[field][rank] ||
			    strcmp(name, spellings[field][rank]) != 0 ||
			    (known->size && tables->ranks[field] <= rank))
				continue;
			*known = place;
			tables->ranks[field] = rank;
		}
	}
}

static uint64_t column(const struct table_reading *tables, uint64_t row, enum vm_symbol which)
{
	return runtime_read_u64(tables->reader, row + tables->values[which]);
}

static void read_text(const struct table_reading *tables, uint64_t row, enum vm_symbol which,
		      char text[NAME_BYTES])
{
	runtime_read_string(tables->reader, column(tables, row, which), text, NAME_BYTES);
}

static void read_structs(struct table_reading *tables)
{
	uint64_t row = tables->values[SYMBOL_Structs];

	for (int i = 0; i < ROWS_MAX && column(tables, row, SYMBOL_StructEntryTypeNameOffset);
	     i++, row += tables->values[SYMBOL_StructEntryArrayStride]) {
		char owner[NAME_BYTES], field[NAME_BYTES], type[NAME_BYTES], name[2 * NAME_BYTES];
		bool is_static = (uint32_t)column(tables, row, SYMBOL_StructEntryIsStaticOffset);
		uint64_t at = column(tables, row,
				     is_static ? SYMBOL_StructEntryAddressOffset
					       : SYMBOL_StructEntryOffsetOffset);

		read_text(tables, row, SYMBOL_StructEntryTypeNameOffset, owner);
		read_text(tables, row, SYMBOL_StructEntryFieldNameOffset, field);
		read_text(tables, row, SYMBOL_StructEntryTypeStringOffset, type);
		snprintf(name, sizeof(name), "%s::%s", owner, field);
		add_row(tables, name, place_of(at, type));
	}
}

static void read_types(struct table_reading *tables)
{
	uint64_t row = tables->values[SYMBOL_Types];

	for (int i = 0; i < ROWS_MAX && column(tables, row, SYMBOL_TypeEntryTypeNameOffset);
	     i++, row += tables->values[SYMBOL_TypeEntryArrayStride]) {
		char name[NAME_BYTES];

		read_text(tables, row, SYMBOL_TypeEntryTypeNameOffset, name);
		add_row(tables, name,
			place_of(column(tables, row, SYMBOL_TypeEntrySizeOffset), ""));
	}
}

/* The field that reading code needs and the tables lack, or VM_FIELDS. */
static enum vm_field find_missing(const struct vm *vm)
{
	static const enum vm_field either[][2] = {
		{VM_CODE_HEAPS, VM_CODE_HEAP},
		{ARRAY_LENGTH, VM_CODE_HEAP},
		{ARRAY_DATA, VM_CODE_HEAP},
		{BLOB_MUTABLE_DATA, NMETHOD_METADATA},
		{BLOB_RELOCATION_SIZE, NMETHOD_METADATA},
		{NMETHOD_IMMUTABLE_DATA, NMETHOD_DEPENDENCIES},
		{NMETHOD_IMMUTABLE_SIZE, NMETHOD_DEPENDENCIES},
	};

	for (enum vm_field field = 0; field < VM_REQUIRED; field++) {
		if (!vm_has(vm, field))
			return field;
	}
	for (size_t i = 0; i < ARRAY_SIZE(either); i++) {
		if (!vm_has(vm, either[i][0]) && !vm_has(vm, either[i][1]))
			return either[i][0];
	}
	return VM_FIELDS;
}

int vm_layout_read(struct vm_layout *layout, struct runtime_reader *reader, const uint64_t *symbols,
		   struct bd_error *error)
{
	struct table_reading tables = {reader, .layout = layout};
	const struct vm vm = {reader, layout, 0};

	*layout = (struct vm_layout){0};
	for (size_t i = 0; i < VM_SYMBOLS; i++)
		tables.values[i] = runtime_read_u64(reader, symbols[i]);
	read_structs(&tables);
	read_types(&tables);

	/* The library's constructors have run by the time that this is set. */
	uint32_t major = vm_read(&vm, 0, VM_MAJOR_VERSION);
	/* Up to Java 8, HotSpot had numbers of its own. */
	uint32_t release = vm_has(&vm, VM_CODE_HEAP) ? (major == 25 ? 8 : 7) : major;
	enum vm_field missing = find_missing(&vm);

	if (!major || !runtime_reader_is_alive(reader))
		return -EAGAIN;
	if (release < RELEASE_MIN || release > RELEASE_MAX)
		return fail(error, -ENOTSUP, "the frames of Java %u cannot be read", release);
	if (missing != VM_FIELDS)
		return fail(error, -ENOTSUP, "this build of Java %u does not describe %s", release,
			    spellings[missing][0]);
	layout->release = release;
	return 0;
}

uint64_t vm_read(const struct vm *vm, uint64_t object, enum vm_field field)
{
	const struct vm_place *place = &vm->layout->fields[field];

	if (!place->size)
		return 0;

	uint64_t value = runtime_read_uint(vm->reader, object + place->at, place->size);
	uint64_t sign = (uint64_t)place->is_signed << (8 * place->size - 1);

	return (value ^ sign) - sign;
}

uint64_t vm_read_address(const struct vm *vm, uint64_t object, enum vm_field field, uint64_t origin)
{
	bool is_pointer = vm->layout->fields[field].size == sizeof(uint64_t);

	return vm_read(vm, object, field) + (is_pointer ? 0 : origin);
}

uint8_t *vm_copy(struct vm *vm, uint64_t address, size_t size)
{
	AUTO_FREE uint8_t *bytes = malloc(size + 1);

	if (!vm_check(vm, bytes ? 0 : -ENOMEM) ||
	    !runtime_read_exact(vm->reader, address, bytes, size))
		return NULL;
	return TAKE(bytes);
}

uint32_t vm_unsigned5(const struct vm *vm, struct cursor *in)
{
	/* From Java 20, no byte is zero. */
	uint32_t excluded = vm->layout->release >= 20, sum = 0;

	for (int i = 0; i < 5; i++) {
		uint32_t byte = cursor_u8(in);

		if (byte < excluded)
			cursor_fail(in);
		sum += (byte - excluded) << (6 * i);
		if (byte < 192)
			break;
	}
	return in->failed ? 0 : sum;
}
