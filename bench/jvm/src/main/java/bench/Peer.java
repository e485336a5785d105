package bench;

import bench.flink.Flink;
import bench.storm.Storm;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/**
 * Runs one job again and again in one JVM. Each line of stdin is an input's path, a tab, and an
 * empty folder. The results go to the file {@code output} in that folder, and then the seconds from
 * the first tuple to the last result go to stdout.
 */
public final class Peer {
    public enum Job { WORD_COUNT, CHAIN, YAHOO, Q3, Q5, Q8, SQL }

    public enum Semantics { AT_MOST_ONCE, AT_LEAST_ONCE, EXACTLY_ONCE }

    public interface Engine extends AutoCloseable {
        /** Returns once the job has given all its {@link Results} and its threads have ended. */
        void run(Job job, Semantics semantics, Path input, Path scratch) throws Exception;

        @Override
        default void close() throws Exception {}
    }

    public static final int WORKERS = 2;

    public static void main(String[] args) {
        // The engines leave threads that would keep the JVM alive.
        try {
            serve(args);
            System.exit(0);
        } catch (Throwable error) {
            error.printStackTrace();
            System.exit(1);
        }
    }

    private static void serve(String[] args) throws Exception {
        if (args.length != 3 || !args[0].matches("flink|storm")) {
            throw new IllegalArgumentException("usage: run flink|storm JOB SEMANTICS");
        }
        Job job = Job.valueOf(constant(args[1]));
        Semantics semantics = Semantics.valueOf(constant(args[2]));
        PrintStream replies = System.out;
        System.setOut(System.err);
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        try (Engine engine = args[0].equals("flink") ? new Flink() : new Storm()) {
            for (String request; (request = requests.readLine()) != null; ) {
                String[] paths = request.split("\t");
                engine.run(job, semantics, Path.of(paths[0]), Path.of(paths[1]));
                double seconds = Results.seconds();
                Files.write(Path.of(paths[1], "output"), Results.take());
                System.gc();
                replies.println(seconds);
            }
        }
    }

    private static String constant(String word) {
        return word.replace('-', '_').toUpperCase(Locale.ROOT);
    }
}
