import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Spins under a known chain of calls: on the main thread, or on a virtual one that yields. */
public class Chain {
    static volatile long sink;

    static long spin(int rounds) {
        long sum = 1;
        for (int i = 0; i < rounds; i++) sum = (sum * 31 + i) % 1000003;
        return sum;
    }

    static long inner(int rounds) {
        return spin(rounds) + 1;
    }

    static void middle(boolean yields) {
        for (int i = 0; i < 6000; i++) sink = inner(10);
        for (int i = 0; i < 150; i++) {
            sink = inner(500000);
            if (yields) Thread.yield();
        }
    }

    static void nest(int depth, boolean yields) {
        if (depth > 0) nest(depth - 1, yields);
        else middle(yields);
    }

    static void outer(boolean yields) {
        nest(3, yields);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 0) {
            outer(false);
            return;
        }
        java.lang.reflect.Method factory = Executors.class.getMethod("newVirtualThreadPerTaskExecutor");
        ((ExecutorService) factory.invoke(null)).submit(() -> outer(true)).get();
    }
}
