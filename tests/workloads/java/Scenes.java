import java.io.File;
import java.lang.management.ManagementFactory;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;
import java.util.zip.Deflater;

/** Scenes SCENE [MILLISECONDS]. A comment marks each line that a test looks for. */
public class Scenes {
    static volatile long sink;
    static volatile boolean stops;
    static long milliseconds;

    static long cpuMilliseconds() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1000000;
    }

    static void repeat(Runnable work) {
        for (long end = cpuMilliseconds() + milliseconds; cpuMilliseconds() < end; ) work.run();
    }

    // The counter is a long, since C2 leaves no trace of a loop over ints unless it adds a poll.
    static long spin(long rounds, long sum) {
        for (long i = 0; i < rounds; i++) sum = sum * 31 + (sum >>> 7); // spins
        return sum;
    }

    static long sixty(long part, long sum) {
        return spin(6 * part, sum); // sixty
    }

    static long thirty(long part, long sum) {
        return spin(3 * part, sum);
    }

    static long ten(long part, long sum) {
        return spin(part, sum);
    }

    static void round(long part) {
        sink = ten(part, thirty(part, sixty(part, sink + 1)));
    }

    static void warm() {
        cpuMilliseconds();
        for (int i = 0; i < 30000; i++) round(20);
    }

    static void split() {
        for (long end = cpuMilliseconds() + milliseconds; cpuMilliseconds() < end; )
            round(50000 + (sink & 0x7fff));
    }

    static int[] table = {1, 2, 0};

    static synchronized int locked(int index) {
        return index ^ 1;
    }

    static int unlocked(int index) {
        return table[index & 1];
    }

    // Both are inlined, and the lock takes nearly all of the time.
    static void alternate() {
        int index = 0;
        for (long i = 0; i < 100; i++) index = unlocked(locked(index));
        sink = index;
    }

    static void locks() {
        for (int i = 0; i < 20000; i++) alternate();
        repeat(() -> {
            for (int i = 0; i < 500; i++) alternate();
        });
    }

    static void compress(byte[] bytes) {
        Deflater deflater = new Deflater();
        deflater.setInput(bytes);
        deflater.finish();
        while (!deflater.finished()) deflater.deflate(new byte[4096]);
        deflater.end();
    }

    static void look() {
        for (int i = 0; i < 200; i++) sink += new File("/proc/self/status").length();
    }

    static void natives() {
        byte[] bytes = new byte[1 << 15];
        new Random(1).nextBytes(bytes);
        repeat(() -> compress(bytes));
        repeat(Scenes::look);
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void names() throws Exception {
        Thread first = start("a-pool-with-a-long-name-thread-1", () -> repeat(() -> round(9999)));
        Thread second = start("a-pool-with-a-long-name-\u00e9\u4e16\ud83d\ude00", Scenes::split);
        first.join();
        second.join();
    }

    static final Object monitor = new Object();

    static void pause(long length) {
        try {
            Thread.sleep(length);
        } catch (InterruptedException error) {
            throw new AssertionError(error);
        }
    }

    static long enter(long length) {
        long asked = System.nanoTime();
        synchronized (monitor) {
            long blocked = System.nanoTime() - asked;
            if (length > 0) hold(length);
            return blocked;
        }
    }

    static void hold(long length) {
        pause(length);
    }

    /** Prints how long it was blocked, and how long it lasted. */
    static void take() {
        long began = System.nanoTime(), blocked = 0;
        while (System.nanoTime() - began < milliseconds * 1000000) {
            blocked += enter(20);
            pause(1);
        }
        System.out.println(blocked + " " + (System.nanoTime() - began));
    }

    static void contend() throws Exception {
        for (int i = 0; i < 30000; i++) enter(0);
        Thread first = start("taker", Scenes::take), second = start("taker", Scenes::take);
        first.join();
        second.join();
    }

    /** Each thread stops in another way, under frames that are compiled and inlined. */
    static class Stop implements IntUnaryOperator {
        public int applyAsInt(int way) {
            return outer(way) + 1;
        }

        int outer(int way) {
            IntUnaryOperator lambda = value -> inner(value);
            return lambda.applyAsInt(way);
        }

        int inner(int way) {
            try {
                if (stops) block(way);
            } catch (Exception error) {
                throw new AssertionError(error);
            }
            return way;
        }

        void block(int way) throws Exception {
            if (way == 1) Thread.sleep(1000000);
            if (way == 2) while (stops) LockSupport.park();
            if (way == 3) enter(0);
            if (way == 4) new CountDownLatch(1).await();
            if (way == 5)
                synchronized (this) {
                    wait();
                }
        }

        int descend(int depth, int way) {
            return depth == 0 ? applyAsInt(way) : descend(depth - 1, way) + 1;
        }
    }

    static void stops() throws Exception {
        Thread[] threads = new Thread[5];
        for (int i = 0; i < 40000; i++) {
            stops = i % 2 == 0;
            sink = new Stop().descend(2, 0);
        }
        stops = true;
        synchronized (monitor) {
            for (int i = 0; i < threads.length; i++) {
                int way = i + 1;
                threads[i] = start("stopped-in-the-way-" + way, () -> new Stop().descend(4, way));
                while (threads[i].getState() == Thread.State.RUNNABLE) Thread.sleep(1);
            }
            await();
        }
    }

    static void yieldAndSpin(int depth) {
        if (depth > 0) yieldAndSpin(depth - 1);
        else
            for (int i = 0; i < 1500; i++) {
                round(20000);
                Thread.yield();
            }
    }

    static void request() {
        for (int i = 0; i < 300; i++) round(100000);
        yieldAndSpin(20);
    }

    static void virtual() throws Exception {
        Runnable request = Scenes::request;
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, request))
                .join();
    }

    static void await() throws Exception {
        System.out.println("ready");
        System.in.read();
    }

    public static void main(String[] arguments) throws Exception {
        String scene = arguments[0];
        milliseconds = arguments.length > 1 ? Long.parseLong(arguments[1]) : 300;
        warm();
        if (scene.equals("awaited")) await();
        if (scene.equals("split") || scene.equals("awaited")) split();
        if (scene.equals("natives")) natives();
        if (scene.equals("locks")) locks();
        if (scene.equals("names")) names();
        if (scene.equals("contend")) contend();
        if (scene.equals("stops")) stops();
        if (scene.equals("virtual")) virtual();
    }
}
