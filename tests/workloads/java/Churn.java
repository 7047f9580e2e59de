import java.io.DataInputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/**
 * Churn unload|keep COPIES
 *
 * <p>Runs copies of one class, which differ only in the number in their names, so that each takes
 * the very place of another. A copy always runs under the digits of its number modulo 64, in octal.
 */
public class Churn {
    static volatile long sink;
    static volatile Object garbage;
    static byte[] template;

    static class Loader extends ClassLoader {
        Object copy(int number) throws Exception {
            String name = String.format("Copy%05d", number);
            String text = new String(template, StandardCharsets.ISO_8859_1);
            byte[] bytes = text.replace("Copy00000", name).getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static long digits(int count, int number, LongUnaryOperator copy) {
        if (count == 0) return copy.applyAsLong(number);
        switch (number >> 3 * --count & 7) {
            case 0: return digit0(count, number, copy);
            case 1: return digit1(count, number, copy);
            case 2: return digit2(count, number, copy);
            case 3: return digit3(count, number, copy);
            case 4: return digit4(count, number, copy);
            case 5: return digit5(count, number, copy);
            case 6: return digit6(count, number, copy);
            default: return digit7(count, number, copy);
        }
    }

    static long digit0(int c, int n, LongUnaryOperator copy) { return digits(c, n, copy); }
    static long digit1(int c, int n, LongUnaryOperator copy) { return digits(c, n, copy); }
    static long digit2(int c, int n, LongUnaryOperator copy) { return digits(c, n, copy); }
    static long digit3(int c, int n, LongUnaryOperator copy) { return digits(c, n, copy); }
    static long digit4(int c, int n, LongUnaryOperator copy) { return digits(c, n, copy); }
    static long digit5(int c, int n, LongUnaryOperator copy) { return digits(c, n, copy); }
    static long digit6(int c, int n, LongUnaryOperator copy) { return digits(c, n, copy); }
    static long digit7(int c, int n, LongUnaryOperator copy) { return digits(c, n, copy); }

    /** A copy calls this from its depths. */
    public static void meet() {
        for (int i = 0; i < 16; i++) garbage = new byte[1 << 14];
    }

    public static void main(String[] arguments) throws Exception {
        int copies = Integer.parseInt(arguments[1]);
        boolean unloads = arguments[0].equals("unload");
        Loader lasting = new Loader();

        try (InputStream in = Churn.class.getResourceAsStream("Copy00000.class")) {
            new DataInputStream(in).readFully(template = new byte[in.available()]);
        }
        for (int number = 1; number <= copies; number++) {
            Object copy = (unloads ? new Loader() : lasting).copy(number);
            sink = digits(2, number, (LongUnaryOperator) copy);
            if (unloads && number % 2 == 0) System.gc();
        }
    }
}
