"""Generates the memory of a small JVM with one sample, for tests/support/java_walk.h.

Its stack is call_stub, the interpreted shop.Main.main, and the compiled shop.Cart.total, into which
shop.Item.price is inlined. The structures are those of Java 8, 17 or 25, at offsets of its own.
"""

import struct

NOTES = 0xFFFF_8000_0000_0000
DATA, CODE, STACK, NATIVE = 0x1000_0000, 0x7000_0000, 0x7FF0_0000, 0x5555_0000
SEGMENT, HEADER, TID = 64, 192, 77
WIDTHS = {"int": 4, "u2": 2, "bool": 1}

# Each type's fields, as name or name:type. A star marks a static one.
COMMON = """
Abstract_VM_Version *_vm_major_version:int; StubRoutines *_call_stub_return_address
AbstractInterpreter *_code; Universe *_collectedHeap; PerfMemory *_start
CollectedHeap _total_collections:int; VirtualSpace _low_boundary _high_boundary _high
CodeHeap _memory _a _b _segmap _c _d _log2_segment_size:int; HeapBlock::Header _used:bool
CodeBlob _name _size:int _frame_size:int _frame_complete_offset:int
nmethod _compile_id:int _entry_bci:int _osr_entry_point _stub_offset:int _exception_offset:int
nmethod _orig_pc_offset:int _scopes_pcs_offset:int
PcDesc _pc_offset:int _scope_decode_offset:int _flags:int
StubQueue _stub_buffer _queue_begin:int _queue_end:int; InterpreterCodelet _size:int _description
Method _constMethod; ConstMethod _constants _constMethod_size:int _code_size:u2 _name_index:u2
ConstantPool _length:int _pool_holder _cache; Klass _name _class_loader_data
Symbol _length:u2 _body; Threads *_thread_list; JavaThread _next _osthread
"""
OWN = {
    8: """CodeCache *_heap; CodeBlob _code_offset:int _data_offset:int; ConstMethod _flags:u2
        nmethod _method _entry_point _verified_entry_point _deoptimize_offset:int
        nmethod _deoptimize_mh_offset:int _scopes_data_offset:int _metadata_offset:int
        nmethod _dependencies_offset:int; InstanceKlass _source_file_name_index:u2""",
    17: """CodeCache *_heaps; GrowableArrayBase _len:int; GrowableArray<int> _data
        CodeBlob _code_begin _code_end; ConstMethod _flags:u2
        CompiledMethod _method _scopes_data_begin _deopt_handler_begin _deopt_mh_handler_begin
        nmethod _entry_point _verified_entry_point _metadata_offset:int _dependencies_offset:int
        ConstantPool _source_file_name_index:u2""",
    25: """CodeCache *_heaps; GrowableArrayBase _len:int; GrowableArray<int> _data
        CodeBlob _code_offset:int _data_offset:int _mutable_data _relocation_size:int
        nmethod _method _entry_offset:u2 _verified_entry_offset:u2 _deopt_handler_offset:int
        nmethod _deopt_mh_handler_offset:int _scopes_data_offset:int _immutable_data
        nmethod _immutable_data_size:int; ConstMethod _flags._flags:int
        ConstantPool _source_file_name_index:u2""",
}
# These share an object with another type.
BASES = {"nmethod": "CodeBlob", "CompiledMethod": "CodeBlob", "InstanceKlass": "Klass"}
BASES["GrowableArray<int>"] = "GrowableArrayBase"


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def _instructions(*values):
    return struct.pack(f"<{len(values)}I", *values)


class X86_64:
    registers, sp, fp, pc, link = 17, 7, 6, 16, None
    bcp_slot = {8: -7, 17: -8, 25: -8}
    # push %rbp; sub $16,%rsp; call; add $16,%rsp; pop %rbp; ret; hlt
    compiled = bytes.fromhex("55 4883ec10 e800100000 4883c410 5d c3 f4")
    body, returns, handler = 5, 10, 16
    # Each instruction's offset, the bytes of the frame so far, and whether those hold its record.
    steps = [(0, 8, 0), (1, 16, 1), (5, 32, 1), (10, 32, 1), (14, 16, 1), (15, 8, 0)]
    # push %rbp; mov %rsp,%rbp; sub $96,%rsp; call *%rsi; leave; ret
    call_stub, call_stub_returns = bytes.fromhex("55 488bec 4883ec60 ffd6 c9 c3"), 10
    dispatch = bytes.fromhex("49ffc5 41ff24da")  # inc %r13; jmp *(%r10,%rbx,8)


class Arm64:
    registers, sp, fp, pc, link = 33, 31, 29, 32, 30
    bcp_slot = {8: -7, 17: -9, 25: -9}
    # nop; sub sp,sp,#32; stp x29,x30,[sp,#16]; bl; ldp x29,x30,[sp,#16]; add sp,sp,#32; ret; brk
    compiled = _instructions(0xD503201F, 0xD10083FF, 0xA9017BFD, 0x94000400)
    compiled += _instructions(0xA9417BFD, 0x910083FF, 0xD65F03C0, 0xD4200000)
    body, returns, handler = 12, 16, 28
    steps = [(0, 0, 0), (4, 0, 0), (8, 32, 0), (12, 32, 1), (16, 32, 1), (20, 32, 1), (24, 0, 0)]
    # stp x29,x30,[sp,#-16]!; mov x29,sp; sub sp,x29,#96; blr x4; mov sp,x29; ldp x29,x30,[sp],#16
    call_stub = _instructions(0xA9BF7BFD, 0x910003FD, 0xD10183BF, 0xD63F0080)
    call_stub += _instructions(0x910003BF, 0xA8C17BFD, 0xD65F03C0)
    call_stub_returns = 16
    dispatch = _instructions(0x38401EC8, 0xD61F0120)  # ldrb w8,[x22,#1]!; br x9


class Jvm:
    """Its attributes are the addresses of its parts, which a test may then damage with set()."""

    def __init__(self, release=17, machine=X86_64, compiled="total", compile_id=5):
        self.release, self.machine = release, machine
        self.memory = {DATA: bytearray(8), CODE: bytearray(), STACK: bytearray(512)}
        self.fields, self.sizes, self.segmap = {}, {"HeapBlock": 16}, bytearray()
        self._describe()
        self.set(0, "Abstract_VM_Version", _vm_major_version=25 if release == 8 else release)
        self.heap = self.new("CollectedHeap")
        self.set(0, "Universe", _collectedHeap=self.heap)
        self.main = self._method("Main", "main", 30)
        self.total, self.price = self._method("Cart", compiled, 20), self._method(
            "Item", "price", 6
        )
        self.call_stub = self._blob("StubRoutines (1)", machine.call_stub) + HEADER
        self.set(0, "StubRoutines", _call_stub_return_address=self.returns_to_stub)
        self.vtable = self._blob("vtable chunks", machine.dispatch) + HEADER
        self._interpreter()
        self._nmethod(compile_id)
        self._code_heap()
        self._stack()

    @property
    def returns_to_stub(self):
        return self.call_stub + self.machine.call_stub_returns

    def add(self, data):
        area = self.memory[DATA]
        address = DATA + len(area)
        area += data + bytes(-len(data) % 8)
        return address

    def text(self, text):
        return self.add(text.encode() + b"\0")

    def write(self, address, data):
        start = max(each for each in self.memory if each <= address)
        self.memory[start][address - start : address - start + len(data)] = data

    def set(self, address, kind, **values):
        """Fields that this release lacks are passed over."""
        for name, value in values.items():
            if (kind, name) in self.fields:
                offset, width = self.fields[kind, name]
                self.write(address + offset, (value % 256**width).to_bytes(width, "little"))

    def new(self, kind, tail=b"", **values):
        address = self.add(bytes(self.sizes[kind]) + tail)
        self.set(address, kind, **values)
        return address

    def _describe(self):
        rows, texts = b"", {}
        for part in (COMMON + OWN[self.release]).replace(";", "\n").strip().splitlines():
            kind, *fields = part.split()
            base = BASES.get(kind, kind)
            for field in fields:
                name, _, spelling = field.lstrip("*").partition(":")
                is_static, width = field[0] == "*", WIDTHS.get(spelling, 8)
                at = self.add(bytes(8)) if is_static else self.sizes.get(base, 0)
                self.sizes[base] = self.sizes.get(base, 0) + 8 * (not is_static)
                self.fields[base, name] = at, width
                for each in kind, name, spelling:
                    texts[each] = texts.get(each) or self.text(each)
                rows += words(texts[kind], texts[name], texts[spelling], is_static, at)
        types = b"".join(words(self.text(kind), size) for kind, size in self.sizes.items())
        values = (self.add(rows + words(0)), 40, 0, 8, 16, 24, 32, 32)
        values += (self.add(types + words(0)), 16, 0, 8)
        self.symbols = [self.add(words(value)) for value in values]

    def _symbol(self, text):
        symbol = self.new("Symbol", bytes(len(text)), _length=len(text))
        self.write(symbol + self.fields["Symbol", "_body"][0], text.encode())
        return symbol

    def _method(self, holder, name, line):
        """Its first line has four bytecodes, and so has its second."""
        source = {"_source_file_name_index": 2}
        klass = self.new(
            "Klass", _name=self._symbol(f"shop/{holder}"), _class_loader_data=8, **source
        )
        entries = words(0, self._symbol(name), self._symbol(f"{holder}.java") | 1)
        pool = self.new(
            "ConstantPool", entries, _length=3, _pool_holder=klass, _cache=klass, **source
        )
        lines = b"\xff" + self.unsigned5(0, 2 * line) + bytes([4 << 3 | 1, 0, 0, 0, 0])
        constant = self.new("ConstMethod", bytes(8) + lines, _constants=pool, _name_index=1)
        size = self.sizes["ConstMethod"] // 8 + 2
        self.set(constant, "ConstMethod", _code_size=8, _constMethod_size=size, _flags=1)
        self.set(constant, "ConstMethod", **{"_flags._flags": 1})
        method = self.new("Method", _constMethod=constant)
        setattr(self, holder.lower() + "_parts", (klass, pool, constant))
        return method

    def unsigned5(self, *numbers):
        return bytes(number + (self.release >= 20) for number in numbers)

    def _blob(self, name, code, tail=b"", frame_size=0):
        area = self.memory[CODE]
        blob, end = CODE + len(area) + 16, HEADER + len(code)
        block = bytes(16 + HEADER) + code + bytes(-len(code) % 8) + tail
        block += bytes(-len(block) % SEGMENT)
        area += block
        self.segmap += bytes(range(len(block) // SEGMENT))
        self.set(blob - 16, "HeapBlock::Header", _used=1)
        self.set(blob, "CodeBlob", _name=self.text(name), _size=len(block) - 16)
        self.set(blob, "CodeBlob", _code_offset=HEADER, _data_offset=end, _frame_size=frame_size)
        self.set(blob, "CodeBlob", _code_begin=blob + HEADER, _code_end=blob + end)
        return blob

    def _interpreter(self):
        size = 32 + len(self.machine.dispatch)
        codelet = self._blob("Interpreter", bytes(32) + self.machine.dispatch) + HEADER
        self.set(codelet, "InterpreterCodelet", _size=size, _description=self.text("nop"))
        queue = self.new("StubQueue", _stub_buffer=codelet, _queue_end=size)
        self.set(0, "AbstractInterpreter", _code=queue)
        self.interpreter = codelet + 32

    def _nmethod(self, compile_id):
        machine, code = self.machine, self.machine.compiled
        # The scope at 1 is the second line of the method, and that at 4 is inlined there.
        scopes = b"\1" + self.unsigned5(0, 1, 5, 1, 2, 5) + b"\1"
        descs = words(2**32 - 1, 0, 0, machine.returns, 4, 0, 2**31 - 1, 0, 0)
        parts = words(self.total, self.price), scopes, descs
        self.nmethod = blob = self._blob("nmethod", code, b"".join(parts), frame_size=4)
        self.code = blob + HEADER
        metadata = HEADER + len(code) + -len(code) % 8
        self.scopes, self.descs = blob + metadata + 16, blob + metadata + 24
        handler = HEADER + machine.handler
        values = dict(_method=self.total, _compile_id=compile_id, _entry_bci=-1, _orig_pc_offset=8)
        values |= dict(_entry_point=self.code, _verified_entry_point=self.code)
        values |= dict(_frame_complete_offset=machine.body, _metadata_offset=metadata)
        values |= dict(_stub_offset=handler, _exception_offset=handler, _deoptimize_offset=handler)
        values |= dict(_deopt_handler_offset=handler, _deopt_handler_begin=blob + handler)
        values |= dict(_scopes_data_offset=metadata + 16, _scopes_data_begin=self.scopes)
        values |= dict(_scopes_pcs_offset=metadata + 24, _dependencies_offset=metadata + 96)
        if self.release == 25:
            self.descs = self.add(descs + scopes)
            self.scopes = self.descs + len(descs)
            values |= dict(_immutable_data=self.descs, _immutable_data_size=len(descs + scopes))
            values |= dict(_scopes_pcs_offset=0, _scopes_data_offset=len(descs))
            values |= dict(_mutable_data=blob + metadata - 8, _relocation_size=8)
        self.set(blob, "CodeBlob", **values)

    def _code_heap(self):
        self.code_heap = heap = self.new("CodeHeap", _log2_segment_size=6)
        end = CODE + len(self.memory[CODE])
        self.set(heap, "VirtualSpace", _low_boundary=CODE, _high=end, _high_boundary=CODE + 2**27)
        self.segmap_at = self.add(self.segmap)
        self.set(heap + 24, "VirtualSpace", _low_boundary=self.segmap_at)
        self.set(0, "CodeCache", _heap=heap)
        if self.release > 8:
            heaps = self.new("GrowableArrayBase", _len=1, _data=self.add(words(heap)))
            self.set(0, "CodeCache", _heaps=heaps)

    def _stack(self):
        self.frame, stub_frame = STACK + 256, STACK + 384
        _, _, constant = self.main_parts
        bcp = self.frame + 8 * self.machine.bcp_slot[self.release]
        self.write(stub_frame, words(0, NATIVE))
        self.write(self.frame - 24, words(self.main, 0, self.frame + 32))
        self.write(self.frame, words(stub_frame, self.returns_to_stub))
        self.write(bcp, words(constant + self.sizes["ConstMethod"] + 4, 0, self.main_parts[0]))
        self.caller_sp = STACK + 128
        self.stop_at(self.machine.body, 32, True)

    def stop_at(self, offset, size, has_record):
        """Takes the sample in the compiled method, as the machine's `steps` describe it."""
        machine = self.machine
        self.registers = [0xBAD] * machine.registers
        self.registers[machine.pc] = self.code + offset
        self.registers[machine.sp] = self.caller_sp - size
        self.write(self.caller_sp - 16, words(0xBAD, 0xBAD if machine.link else self.interpreter))
        if has_record:
            self.write(self.caller_sp - 16, words(self.frame, self.interpreter))
            return self
        self.registers[machine.fp] = self.frame
        if machine.link:
            self.registers[machine.link] = self.interpreter
        return self

    def stop_in_callee(self, offset=None):
        """Takes it in a stub with no frame, which returns to that offset of the method."""
        machine = self.machine
        returns = self.code + (machine.returns if offset is None else offset)
        self.stop_at(0, 32 if machine.link else 40, True)
        self.registers[machine.pc] = self.vtable
        if machine.link:
            self.registers[machine.link] = returns
        else:
            self.write(self.registers[machine.sp], words(returns))
        return self

    def collect(self):
        """After a collection, any code may have been freed."""
        self.set(self.heap, "CollectedHeap", _total_collections=1)
        return self

    def image(self, has_ended=False):
        stack_bytes = STACK + 512 - self.registers[self.machine.sp]
        runs = {STACK: self.memory[STACK]} if has_ended else dict(self.memory)
        runs[NOTES] = words(*self.symbols, TID, stack_bytes, *self.registers)
        return b"".join(struct.pack("<QI", at, len(data)) + data for at, data in runs.items())
