package bench.flink;

import bench.Blocks;
import bench.Peer;
import bench.Results;
import bench.Workloads;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/** Runs a job in a mini cluster of its own. */
public final class Flink implements Peer.Engine {
    /** As often as Stormglass commits by default. */
    private static final long CHECKPOINT_MS = 1000;

    @Override
    public void run(Peer.Job job, Peer.Semantics semantics, Path input, Path scratch) throws Exception {
        StreamExecutionEnvironment env = environment(semantics, scratch, job == Peer.Job.SQL ? Sql.settings(scratch) : Map.of());
        if (job == Peer.Job.SQL) {
            Sql.add(env, input, scratch);
        } else {
            addJob(env, job, input);
        }
        env.execute();
    }

    private static void addJob(StreamExecutionEnvironment env, Peer.Job job, Path input) throws IOException {
        DataStream<String> lines = switch (job) {
            case WORD_COUNT -> wordCount(env, input);
            case CHAIN -> chain(env, Workloads.chainLength(input));
            case YAHOO -> EventJobs.yahoo(partitions(env, input), Workloads.campaigns(input));
            case Q3 -> EventJobs.q3(partitions(env, input));
            case Q5 -> EventJobs.q5(partitions(env, input));
            case Q8 -> EventJobs.q8(partitions(env, input));
            case SQL -> throw new IllegalArgumentException("a query has a sink of its own");
        };
        lines.flatMap((String line, Collector<String> none) -> Results.add(line), Types.STRING)
            .sinkTo(new DiscardingSink<>());
    }

    private static StreamExecutionEnvironment environment(Peer.Semantics semantics, Path scratch, Map<String, String> given) {
        Configuration settings = Configuration.fromMap(Map.of(
            "jobmanager.bind-host", "127.0.0.1",
            "taskmanager.bind-host", "127.0.0.1",
            "rest.bind-address", "127.0.0.1",
            "rest.bind-port", "0",
            "pipeline.object-reuse", "true",
            // Fails a job that would fall back to Kryo, which is slow.
            "pipeline.generic-types", "false",
            "restart-strategy.type", "none",
            "state.backend.type", "hashmap",
            "execution.checkpointing.dir", scratch.toUri().toString()));
        given.forEach(settings::setString);
        var env = StreamExecutionEnvironment.createLocalEnvironment(Peer.WORKERS, settings);
        return switch (semantics) {
            case AT_MOST_ONCE -> env;
            case AT_LEAST_ONCE -> env.enableCheckpointing(CHECKPOINT_MS, CheckpointingMode.AT_LEAST_ONCE);
            case EXACTLY_ONCE -> env.enableCheckpointing(CHECKPOINT_MS, CheckpointingMode.EXACTLY_ONCE);
        };
    }

    /** Each task takes half of the numbers: half of a file, or one of two partitions. */
    private static DataStream<byte[]> read(StreamExecutionEnvironment env, Blocks blocks) {
        return env.fromSequence(0, blocks.count() - 1).map(blocks::read);
    }

    private static DataStream<byte[]> partitions(StreamExecutionEnvironment env, Path folder) {
        return read(env, Blocks.ofPartitions(folder));
    }

    private static DataStream<String> wordCount(StreamExecutionEnvironment env, Path file) throws IOException {
        return read(env, Blocks.ofFile(file))
            .flatMap((byte[] block, Collector<String> words) ->
                Workloads.forEachWord(new String(block, StandardCharsets.UTF_8), words::collect), Types.STRING)
            .keyBy(word -> word, Types.STRING)
            .transform("count", Types.STRING, new Totals.Words());
    }

    private static DataStream<String> chain(StreamExecutionEnvironment env, long length) {
        DataStream<Long> numbers = env.fromSequence(0, length - 1).map(number -> {
            Results.start();
            return number;
        });
        for (int step = 0; step < Workloads.CHAIN_STEPS; step++) {
            numbers = numbers.rebalance().map(Workloads::step);
        }
        return numbers.transform("checksum", Types.STRING, new Totals.Checksum());
    }
}
