# Programs whose true stacks are known. Usage: scenes.rb SCENE [ARGUMENT...]

def cpu_seconds = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def burn
  i = 0
  i += 1 while i < 20_000
end

def spin(seconds)
  finish = cpu_seconds + seconds
  burn while cpu_seconds < finish
end

module Shop
  class Cart
    def sixty = spin(0.012)
    def self.thirty = spin(0.006)
  end

  module Taxed
    def ten = spin(0.002)
  end

  class Order
    include Taxed
  end

  # It is compared from C.
  class Slow
    def <=>(_other)
      Native.spin(0.1)
      0
    end
  end
end

def split
  rounds = 0
  while (rounds += 1) <= 20
    Shop::Cart.new.sixty
    Shop::Cart.thirty
    Shop::Order.new.ten
  end
end

def called_back
  spin(0.1)
  Native.protect([Shop::Slow.new, Shop::Slow.new])
end

def through_c(extension)
  require extension
  [1].each { Native.pass(1) { called_back } }
end

def sorts = [2, 1].sort { |a, b| spin(0.1) || a <=> b }

def with_lock = spin(0.22)
def rival = spin(0.22)
def without_lock = Native.spin_without_lock(0.1)

def named(name, &block)
  Thread.new do
    Thread.current.name = name
    block.call
  end
end

def threads(extension)
  require extension
  long = named("a name of more than 15 bytes") { with_lock }
  [long, named("native") { without_lock }].each(&:join)
end

def asleep = sleep(0.2)
def queued(queue) = queue.pop
def reading(pipe) = pipe.read(1)

def contend
  queue = Queue.new
  reader, writer = IO.pipe
  idle = [Thread.new { asleep }, Thread.new { queued(queue) }, Thread.new { reading(reader) }]
  sleep 0.02
  [Thread.new { with_lock }, Thread.new { rival }].each(&:join)
  queue << 1
  writer << "x"
  idle.each(&:join)
end

def in_fiber = spin(0.01)
def in_enumerator = spin(0.01)

def fibers
  fiber = Fiber.new { loop { Fiber.yield(in_fiber) } }
  items = Enumerator.new { |out| loop { out << in_enumerator } }
  10.times do
    fiber.resume
    items.next
    spin(0.01)
  end
end

def in_ractor = spin(0.1)

def ractors
  Warning[:experimental] = false
  Array.new(2) { Ractor.new { in_ractor } }.each { |r| r.respond_to?(:take) ? r.take : r.value }
end

def litter = Array.new(2_000) { |i| "item #{i}" }

# Prints the CPU time that Ruby itself has counted for its collector.
def garbage(extension)
  require extension
  kept = Array.new(50) { litter }
  other = Thread.new { without_lock }
  GC.start while other.alive?
  before = GC.stat(:time)
  finish = cpu_seconds + 0.4
  kept[rand(kept.size)] = litter while cpu_seconds < finish
  puts((GC.stat(:time) - before) / 1000.0)
end

def worker = spin(0.05)

def forks
  3.times { fork { worker } }
  Process.waitall
end

def loads
  require "tempfile"
  Tempfile.create(["loaded", ".rb"]) do |file|
    File.write(file, "forks")
    load file.path
  end
end

def brief = spin(0.04)

# The heap is large, so freeing it at the exit takes a while.
def exits
  Fiber.new {}.resume
  GC.disable
  600_000.times { Object.new }
end

def descend(depth) = depth.zero? ? spin(0.1) : descend(depth - 1)
def deep(depth) = descend(Integer(depth))

# Each method is freed before the next is made, which may then have its addresses.
def reuse
  40.times do |i|
    type = Class.new
    kind = i.even? ? "even" : "odd"
    type.class_eval("def #{kind}#{i} = #{kind}", "#{kind}.rb")
    type.new.send("#{kind}#{i}")
    type.remove_method("#{kind}#{i}")
    GC.start
  end
end

def even = spin(0.005)
def odd = spin(0.005)

def lines
  finish = cpu_seconds + 0.3
  while cpu_seconds < finish
    spin(0.003) # three quarters
    spin(0.001) # one quarter
  end
end

def serve
  Thread.new { queued(Queue.new) }
  sleep 0.02
  puts "ready"
  $stdout.flush
  $stdin.gets
  forks
end

# Runs native code while a word of its own frame, or of what that leads to, is overwritten.
def victim(damage, frame_bytes, thread_context)
  memory = File.open("/proc/self/mem", "r+b")
  word = ->(address) { memory.pread(8, address).unpack1("Q") }
  thread = word.call(Thread.current.to_s[/0x\h+/].hex + 32)
  # This frame is the caller of the lambda, which has called `pread`.
  frame = word.call(word.call(thread + Integer(thread_context)) + 16) + 2 * Integer(frame_bytes)
  body = word.call(word.call(frame + 16) + 16)
  address = { "iseq" => frame + 16, "environment" => frame + 32, "label" => body + 80 }[damage]
  Native.spin_while_spoiled(address)
end

def spoil(extension, *arguments)
  require extension
  victim(*arguments)
end

send(*ARGV)
