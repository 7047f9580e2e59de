import java.util.function.LongUnaryOperator;

/** Churn makes copies of this. Two of its branches are first taken once it has been compiled. */
public class Copy00000 implements LongUnaryOperator {
    public long applyAsLong(long number) {
        long sum = number;
        for (int i = 0; i < 2500; i++) sum = outer(sum, i % 800 == 799 ? i / 800 + 1 : 0);
        return sum;
    }

    long outer(long sum, int turn) {
        return inner(sum, turn) + 1;
    }

    long inner(long sum, int turn) {
        for (long i = 0; i < 300; i++) sum = sum * 31 + (sum >>> 7);
        if (turn == 2) sum++;
        if (turn == 3) Churn.meet();
        return sum;
    }
}
