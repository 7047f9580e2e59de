import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends 60, 30 and 10 parts of its CPU time in three methods, for as many milliseconds as told.
 * Without an argument, it says when it is warm and goes on for ever.
 */
public class Split {
    static long sixty(int rounds, long sum) {
        for (int i = 0; i < rounds; i++) sum = sum * 31 + (sum >>> 7);
        return sum;
    }

    static long thirty(int rounds, long sum) {
        for (int i = 0; i < rounds; i++) sum = sum * 31 + (sum >>> 7);
        return sum;
    }

    static long ten(int rounds, long sum) {
        for (int i = 0; i < rounds; i++) sum = sum * 31 + (sum >>> 7);
        return sum;
    }

    static long round(int part, long sum) {
        return ten(part, thirty(3 * part, sixty(6 * part, sum)));
    }

    public static void main(String[] arguments) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long sum = 1, end = Long.MAX_VALUE;

        for (int i = 0; i < 30000; i++) sum = round(10, sum);
        if (arguments.length > 0) {
            end = clock.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1000000;
        } else {
            System.out.println("ready");
        }
        while (clock.getCurrentThreadCpuTime() < end) sum = round(100000 + (int) (sum & 0xffff), sum);
    }
}
