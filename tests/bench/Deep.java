import java.util.Arrays;

/** Deep DEPTH: as deep.c, in Java. */
public class Deep {
    static long medianGap(long[] gaps) {
        long last = System.nanoTime();
        for (int count = 0; count < gaps.length; ) {
            long time = System.nanoTime();
            if (time - last >= 700) gaps[count++] = time - last;
            last = time;
        }
        Arrays.sort(gaps);
        return gaps[gaps.length / 2];
    }

    static long descend(int depth, long[] gaps) {
        return depth > 0 ? descend(depth - 1, gaps) + 1 : gaps.length > 0 ? medianGap(gaps) : 0;
    }

    public static void main(String[] arguments) {
        int depth = Integer.parseInt(arguments[0]);

        for (int i = 0; i < 20000; i++) descend(depth, new long[i % 1000 == 0 ? 1 : 0]);
        for (; ; ) System.out.println(descend(depth, new long[1000]) - depth);
    }
}
