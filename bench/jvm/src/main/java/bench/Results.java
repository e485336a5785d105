package bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/** The output and the clock of the current run. All tasks are in this JVM, and so can share them. */
public final class Results {
    private static final AtomicLong FIRST = new AtomicLong();
    private static List<String> lines = new ArrayList<>();
    private static long last;
    private static long count;
    private static long sum;

    private Results() {}

    /** A source is about to read. */
    public static void start() {
        if (FIRST.get() == 0) {
            FIRST.compareAndSet(0, System.nanoTime());
        }
    }

    public static synchronized void add(String line) {
        lines.add(line);
        last = System.nanoTime();
    }

    /** A task has heard that its last result is committed. */
    public static synchronized void end() {
        last = System.nanoTime();
    }

    /** Adds one task's part to the chain's only line. */
    public static synchronized void addToChecksum(long taskCount, long taskSum) {
        count += taskCount;
        sum += taskSum;
        lines.clear();
        add(count + "\t" + sum);
    }

    static synchronized double seconds() {
        return (last - FIRST.get()) / 1e9;
    }

    /** Gives the lines, and makes ready for the next run. */
    static synchronized List<String> take() {
        List<String> taken = lines;
        lines = new ArrayList<>();
        count = sum = 0;
        FIRST.set(0);
        return taken;
    }
}
