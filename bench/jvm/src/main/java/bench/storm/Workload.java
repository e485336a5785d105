package bench.storm;

import bench.Blocks;
import bench.Event;
import bench.Peer;
import bench.Results;
import bench.Workloads;
import java.io.IOException;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * A job, for core Storm and for Trident: tuples in numbered blocks, and the keys to count in each.
 *
 * @param keys null for the chain, whose tuples are numbers
 */
record Workload(long blocks, Reader reader, Keys keys) implements Serializable {
    private static final long NUMBERS_PER_BLOCK = 2048;

    interface Reader extends Serializable {
        Stream<?> read(long block);
    }

    interface Keys extends Serializable {
        void forEach(String line, Consumer<String> each);
    }

    static Workload of(Peer.Job job, Path input) throws IOException {
        return switch (job) {
            case WORD_COUNT -> ofLines(Blocks.ofFile(input), Workloads::forEachWord);
            case YAHOO -> ofLines(Blocks.ofPartitions(input), views(Workloads.campaigns(input)));
            case CHAIN -> chain(Workloads.chainLength(input));
            default -> throw new IllegalArgumentException(job + " is not written for Storm");
        };
    }

    boolean isChain() {
        return keys == null;
    }

    private static Workload ofLines(Blocks blocks, Keys keys) {
        Reader lines = block -> new String(blocks.read(block), StandardCharsets.UTF_8).lines();
        return new Workload(blocks.count(), lines, keys);
    }

    /** The window is part of the key, which spares Storm's windows from keeping every tuple. */
    private static Keys views(HashMap<String, String> campaigns) {
        return (line, each) -> Event.forEach(line.getBytes(StandardCharsets.UTF_8), event -> {
            if (event.kind.equals("view")) {
                each.accept(Workloads.windowStart(event.time) + "\t" + campaigns.get(event.ad));
            }
        });
    }

    private static Workload chain(long length) {
        return new Workload(length / NUMBERS_PER_BLOCK + 1, block -> {
            Results.start();
            long start = block * NUMBERS_PER_BLOCK;
            return LongStream.range(start, Math.min(length, start + NUMBERS_PER_BLOCK)).boxed();
        }, null);
    }
}
