#include "aux/spe.h"

#include "base/util.h"

#define RECORD_BYTES_MAX 2048
/*
 * An offset counts as the start of a record only if SYNC_RECORDS valid records follow it. The first
 * SYNC_SKIPPED of them are not used: they may have been parsed out of payload bytes, before the
 * parser reached a real boundary.
 */
#define SYNC_RECORDS 8
#define SYNC_SKIPPED 4

#define HEADER_PADDING 0x00
#define HEADER_END 0x01
#define HEADER_TIMESTAMP 0x71
#define HEADER_PC 0xb0

#define ADDRESS_BITS 0x00ffffffffffffffULL

enum address_index {
	ADDRESS_PC,
	ADDRESS_BRANCH_TARGET,
	ADDRESS_DATA,
};

enum operation_class {
	CLASS_MEMORY = 1,
	CLASS_BRANCH = 2,
};

/* An instruction's top byte holds the exception level in bits 61 and 62. */
static bool is_privileged(uint64_t payload)
{
	return payload >> 61 & 3;
}

static uint64_t widen(uint64_t payload, bool is_high)
{
	return is_high ? payload | ~ADDRESS_BITS : payload & ADDRESS_BITS;
}

static bool take_address(struct spe_record *record, unsigned int index, uint64_t payload)
{
	if (index == ADDRESS_PC) {
		/* The record before has lost its end. */
		if (record->has_pc)
			return false;
		record->has_pc = true;
		record->in_kernel = is_privileged(payload);
		record->pc = widen(payload, record->in_kernel);
	} else if (index == ADDRESS_BRANCH_TARGET) {
		record->branch_target = widen(payload, is_privileged(payload));
	} else if (index == ADDRESS_DATA) {
		/* The top byte is a tag, so the bits below it tell the kernel's half. */
		record->data_address = widen(payload, (payload >> 52 & 0xf) == 0xf);
	}
	return true;
}

static enum spe_operation operation_of(unsigned int class, uint64_t payload)
{
	if (class == CLASS_MEMORY)
		return payload & 1 ? SPE_STORE : SPE_LOAD;
	return class == CLASS_BRANCH ? SPE_BRANCH : SPE_OTHER;
}

/* Any packet but padding and the two that end a record. */
static bool take_packet(struct spe_record *record, uint8_t header, struct cursor *stream)
{
	bool extended = (header & 0xfc) == 0x20;
	unsigned int index = extended ? (header & 3) << 3 : 0;

	if (extended)
		header = cursor_u8(stream);
	if (header == HEADER_PADDING)
		return true;
	index |= header & 7;

	uint64_t payload = cursor_uint(stream, 1U << (header >> 4 & 3));

	if ((header & 0xf8) == HEADER_PC)
		return take_address(record, index, payload);
	if ((header & 0xf8) == 0x98) {
		if (index == 0)
			record->latency = payload;
		return true;
	}
	if (extended)
		return false;
	if ((header & 0xfc) == 0x64) {
		record->context = payload;
		record->has_context = true;
	} else if ((header & 0xfc) == 0x48) {
		record->operation = operation_of(header & 3, payload);
	} else if ((header & 0xcf) == 0x42) {
		record->events |= payload;
	} else {
		/* The data source is passed over, since its encoding depends on the CPU. */
		return (header & 0xcf) == 0x43;
	}
	return true;
}

/* After SPE_DAMAGED the stream is at the record's first byte. */
static enum spe_result read_record(struct cursor *stream, struct spe_record *record)
{
	*record = (struct spe_record){0};
	while (cursor_left(stream) && stream->data[stream->at] == HEADER_PADDING)
		stream->at++;
	if (!cursor_left(stream))
		return SPE_NO_MORE;

	struct cursor packets =
		cursor_over(stream->data + stream->at, MIN(cursor_left(stream), RECORD_BYTES_MAX));

	while (!packets.failed) {
		uint8_t header = cursor_u8(&packets);

		if (header == HEADER_TIMESTAMP) {
			record->ticks = cursor_u64(&packets);
			record->has_ticks = true;
		}
		if (header == HEADER_TIMESTAMP || header == HEADER_END)
			break;
		if (header != HEADER_PADDING && !take_packet(record, header, &packets))
			return SPE_DAMAGED;
	}
	if (packets.failed || !record->has_pc)
		return SPE_DAMAGED;
	stream->at += packets.at;
	return SPE_RECORD;
}

size_t spe_synchronize(const uint8_t *bytes, size_t size)
{
	struct spe_record record;

	for (size_t at = 0; at < size; at++) {
		if (bytes[at] != HEADER_PC)
			continue;

		struct cursor trial = cursor_over(
			bytes + at, MIN(size - at, 2 * SYNC_RECORDS * RECORD_BYTES_MAX));
		enum spe_result result = SPE_RECORD;
		size_t sure = 0;

		for (int i = 0; i < SYNC_RECORDS && result == SPE_RECORD; i++) {
			result = read_record(&trial, &record);
			sure = i < SYNC_SKIPPED ? trial.at : sure;
		}
		if (result != SPE_DAMAGED)
			return at + sure;
	}
	return size;
}

enum spe_result spe_next(struct cursor *stream, struct spe_record *record)
{
	enum spe_result result = read_record(stream, record);

	if (result == SPE_DAMAGED) {
		stream->at++;
		stream->at += spe_synchronize(stream->data + stream->at, cursor_left(stream));
	}
	return result;
}
