# From 3.3 no installed header has Ruby's private structures. This searches its own memory for
# values that it knows, and prints as JSON every offset at which it finds each.
require "json"

GC.disable
MEMORY = File.open("/proc/self/mem", "rb")
MAPS = File.readlines("/proc/self/maps").map(&:split)
CODE = MAPS.select { |map| map[1].include?("x") && map[5]&.include?("libruby") }
           .map { |map| Range.new(*map[0].split("-").map(&:hex)) }

def read(address, size)
  MEMORY.pread(size, address)
rescue SystemCallError, RangeError
  "\0" * size
end

def word(address) = read(address, 8).unpack1("Q")
def int(address) = read(address, 4).unpack1("l")
def address(object) = Kernel.instance_method(:to_s).bind_call(object)[/0x\h+>\z/].hex
def search(base, size) = (0...size).step(8).select { |at| yield word(base + at), at }
def data(object) = word(address(object) + 32)
def context_in(thread) = search(thread, 64) { |value| word(value + 48) == thread }

def waiting(&block)
  Thread.new(&block).tap { |thread| Thread.pass until thread.stop? }
end

class Known; end

Thread.current.name = "known"
thread = data(Thread.current)
context = word(thread + context_in(thread).first)
pipe = IO.pipe
reader = data(waiting { pipe[0].read })
sleeper = data(waiting { sleep })
tag_of_reader = word(word(reader + context_in(reader).first) + 24)
ids = Symbol.all_symbols.map { |symbol| word(address([symbol]) + 16) }
            .filter_map { |value| value >> 8 if value & 0xff == 0xc }
def internal(iseq)
  [data(iseq), word(data(iseq))].find { |value| word(value) & 0xf01f == 0x701a }
end

def body_of(iseq) = word(internal(iseq) + 16)

outer = RubyVM::InstructionSequence.compile("proc { proc {} }").to_enum(:each_child).first
inner = outer.to_enum(:each_child).first
iseq = RubyVM::InstructionSequence.compile("a = 1\nb = a\nc = b", "known.rb", "known.rb", 54_321)
body = body_of(iseq)
lines = search(body, 152) { |value| int(value) == 54_321 }
entries = word(body + lines.first)

def frame(context) = word(context + 16)
def deeper(context) = frame(context)

ractor = word(thread + 24)
vm = word(thread + 32)

puts JSON.generate(
  frame_bytes: [frame(context) - deeper(context)],
  thread_context: context_in(thread),
  thread_native: search(thread, 64) { |value| word(value + 8) == vm },
  thread_blocking: search(reader, 280) do |value, at|
    (0...65_536).cover?(tag_of_reader - value) && word(sleeper + at).zero?
  end,
  thread_unblock: search(sleeper, 360) { |value| CODE.any? { |code| code.cover?(value) } },
  thread_name: search(thread, 480) { |value| value == address(Thread.current.name) },
  ractor_running: search(ractor, 400) { |value| value == context },
  body_lines: lines,
  body_line_count: search(body, 152) do |value, at|
    at > lines.first && int(entries + 12 * ((value & 0xffffffff) - 1)) == 54_323
  end,
  body_line_ranks: search(body, 152) do |value|
    ranks = (0...9).map { |i| word(value) >> 7 * i & 0x7f }
    ranks.uniq == [*1..ranks.max] && ranks.max > 1
  end,
  body_parent: search(body_of(inner), 200) { |value| value == internal(outer) },
  class_path: search(address(Known), 160) { |value| value == address(Known.name) },
  class_attached: search(address(Known.singleton_class), 160) { |value| value == address(Known) },
  operators: [ids.select { |id| id < 256 }.max, ids.select { |id| id >= 256 }.min >> 4]
)
