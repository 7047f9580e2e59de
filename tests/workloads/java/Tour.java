import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Passes through every kind of frame, for a test that steps through it. A method a_b_c is called
 * only by a_b. When it is warm it prints its thread's id, and waits for a line before its last tour.
 */
public class Tour {
    static volatile long sink;
    static final RuntimeException failure = new RuntimeException();
    static final Shape[] shapes = {new Round(), new Square(), new Flat()};
    static final int[] from = new int[40], to = new int[40];
    static Object kept;

    interface Shape {
        long t_virtual(long value);
    }

    static class Round implements Shape {
        public long t_virtual(long value) {
            return value + 1;
        }
    }

    static class Square implements Shape {
        public long t_virtual(long value) {
            return value * 3;
        }
    }

    static class Flat implements Shape {
        public synchronized long t_virtual(long value) {
            return value ^ 5;
        }
    }

    static long t_plain_slow_plain(long a, long b, long c, long d, long e, long f, long g, long h) {
        return a + b + c + d + e + f + g + h;
    }

    static long t_plain_slow(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
        long one = a + 1, other = i + 2;
        return t_plain_slow_plain(one, b, c, d, e, f, g, h) + other;
    }

    static long t_plain(long value) {
        return t_plain_slow(value, 1, 2, 3, 4, 5, 6, 7, 8) + 1;
    }

    static long t_catch_pass_throw(long value) {
        throw failure;
    }

    static long t_catch_pass(long value) {
        return t_catch_pass_throw(value) + 1;
    }

    static long t_catch(long value) {
        try {
            return t_catch_pass(value);
        } catch (RuntimeException error) {
            return value;
        }
    }

    static long t_stubs(long value) {
        System.arraycopy(from, 0, to, 1, 30 + (int) (value & 3));
        kept = new long[(int) (value & 7)];
        return (long) Math.sin(value & 15) + Runtime.getRuntime().maxMemory() + System.nanoTime();
    }

    static long t_trap_inner(long value, boolean isLast) {
        return isLast ? value * 7 : value + 1;
    }

    static long t_trap(long value, boolean isLast) {
        return t_trap_inner(value, isLast) + 1;
    }

    static long t_slow_loop(int rounds) {
        long sum = 1;
        for (int i = 0; i < rounds; i++) sum += sum >>> 3 ^ i;
        return sum;
    }

    static long t_slow(int rounds) {
        return t_slow_loop(rounds);
    }

    static long t(long value, boolean isLast) {
        for (Shape shape : shapes) value = shape.t_virtual(value);
        return t_trap(t_stubs(t_catch(t_plain(value))), isLast);
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = Integer.parseInt(arguments[0]); i >= 0; i--) sink = t(i, false);
        // Only its loop is compiled, and the last tour finds that after a few rounds.
        sink = t_slow(20 * Integer.parseInt(arguments[0]));
        Thread.yield();
        System.out.println(Files.readSymbolicLink(Paths.get("/proc/thread-self")).getFileName());
        System.in.read();
        sink = t(1, false) + t(2, true) + t_slow(40);
        Thread.yield();
    }
}
