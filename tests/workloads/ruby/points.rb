# Sleeps at a number of points, each in a thread of its own, and prints as JSON the backtrace that
# Ruby gives for each thread, outermost frame first.
require "json"

def point = sleep(0.4)

module Outer
  class Base
    def inherited_method = point
    def overridden = point
    def method_missing(*) = point
    def respond_to_missing?(*) = true
  end

  module Mixed
    def mixed_in = point
    def self.of_module = point
  end

  module Before
    def overridden = super
  end

  class Thing < Base
    include Mixed
    prepend Before
    100.times { |i| instance_variable_set("@variable#{i}", i) }

    def self.of_class = point
    def overridden = super
    def [](_) = point
    def größe_函数 = point
    alias other_name größe_函数
    define_method(:defined) { point }

    def blocks
      [1].each do
        [2].map do
          -> { point }.call
        end
      end
    end

    def escaped = proc { point }

    def matched
      "a".sub(/a/) { point.to_s }
    end

    def rescued
      raise "on purpose"
    rescue RuntimeError
      point
    end

    def ensured
      catch(:out) do
        throw :out
      ensure
        point
      end
    end

    def evaluated = eval("\npoint", binding, "evaluated.rb", 7)

    # Its line table has several blocks.
    body = (1..400).map { |i| "point if stop == #{i}\n" }.join
    class_eval("def long(stop)\n#{body}end", "long.rb")
  end
end

thing = Outer::Thing.new
single = Object.new
def single.alone = point
late = Class.new do
  @first = "Not::A::Name"
  def named_late = point
end
Outer.const_set(:Late, late)

points = [
  -> { thing.inherited_method }, -> { thing.overridden }, -> { thing.no_such_method },
  -> { thing.mixed_in }, -> { Outer::Mixed.of_module }, -> { Outer::Thing.of_class },
  -> { thing[1] }, -> { thing.other_name }, -> { thing.defined }, -> { thing.blocks },
  thing.escaped, -> { thing.matched }, -> { thing.rescued }, -> { thing.ensured },
  -> { thing.evaluated }, -> { single.alone }, -> { late.new.named_late },
  -> { Class.new { def anonymous = point }.new.anonymous },
  -> { eval("class InBody; point; end", TOPLEVEL_BINDING, "body.rb") },
  -> { (1..2).each_slice(2).with_index.sum { point } },
  -> { Mutex.new.synchronize { Kernel.sleep(0.4) } },
  *[1, 5, 6, 7, 8, 13, 57, 63, 64, 200, 400].map { |stop| -> { thing.long(stop) } }
]
threads = points.map { |start| Thread.new { start.call } }
traces = threads.map do |thread|
  Thread.pass until thread.stop?
  thread.backtrace_locations.reverse.map { |at| [at.label, at.path, at.lineno] }
end
threads.each(&:join)
puts JSON.generate(traces)
