package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.function.Consumer;

/** The logic that Flink's jobs and Storm's share. */
public final class Workloads {
    public static final int CHAIN_STEPS = 5;
    public static final long WINDOW_MS = 10_000;

    private Workloads() {}

    /** Several times faster than a regular expression. */
    public static void forEachWord(String text, Consumer<String> each) {
        int start = 0;
        for (int at = 0; at <= text.length(); at++) {
            if (at == text.length() || text.charAt(at) <= ' ') {
                if (at > start) {
                    each.accept(text.substring(start, at));
                }
                start = at + 1;
            }
        }
    }

    public static long chainLength(Path input) throws IOException {
        return Long.parseLong(Files.readString(input).trim());
    }

    public static long step(long number) {
        return (number * 1_664_525 + 1_013_904_223) & 0xFFFF_FFFFL;
    }

    public static long windowStart(long time) {
        return time - time % WINDOW_MS;
    }

    /** The campaign of each ad. */
    public static HashMap<String, String> campaigns(Path folder) throws IOException {
        HashMap<String, String> campaigns = new HashMap<>();
        for (String line : Files.readAllLines(folder.resolve("ads.tsv"))) {
            String[] cells = line.split("\t");
            campaigns.put(cells[0], cells[1]);
        }
        return campaigns;
    }
}
