package bench.storm;

import bench.Peer;
import bench.Results;
import bench.Workloads;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.trident.Stream;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.operation.BaseFunction;
import org.apache.storm.trident.operation.CombinerAggregator;
import org.apache.storm.trident.operation.MapFunction;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.operation.builtin.Count;
import org.apache.storm.trident.spout.IBatchSpout;
import org.apache.storm.trident.state.StateFactory;
import org.apache.storm.trident.state.TransactionalValue;
import org.apache.storm.trident.state.map.IBackingMap;
import org.apache.storm.trident.state.map.SnapshottableMap;
import org.apache.storm.trident.state.map.TransactionalMap;
import org.apache.storm.trident.tuple.TridentTuple;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** Exactly once: a transactional spout, combiners, and a transactional state in memory. */
@SuppressWarnings("rawtypes") // Trident's own signatures have a raw TransactionalValue.
final class Trident {
    private static final Fields VALUE = new Fields("value");
    /** For each task of the spout. */
    private static final long BLOCKS_PER_BATCH = 16;
    private static final Map<List<Object>, TransactionalValue> STORE = new ConcurrentHashMap<>();

    private Trident() {}

    static StormTopology topology(String name, Workload workload) {
        TridentTopology topology = new TridentTopology();
        Stream stream = topology.newStream(name, new Batches(workload)).parallelismHint(Peer.WORKERS);
        StateFactory state = (settings, metrics, partition, partitions) ->
            new SnapshottableMap<>(TransactionalMap.build(new Store()), new Values("all"));
        if (workload.isChain()) {
            MapFunction step = number -> new Values(Workloads.step(number.getLong(0)));
            for (int nth = 0; nth < Workloads.CHAIN_STEPS; nth++) {
                stream = stream.shuffle().map(step).parallelismHint(Peer.WORKERS);
            }
            stream.persistentAggregate(state, VALUE, new Checksum(), new Fields("checksum"));
        } else {
            stream.each(VALUE, new Split(workload.keys()), new Fields("key"))
                .parallelismHint(Peer.WORKERS)
                .groupBy(new Fields("key"))
                .persistentAggregate(state, new Count(), new Fields("count"))
                .parallelismHint(Peer.WORKERS);
        }
        return topology.build();
    }

    /** Adds what a run has stored, if anything, to the results. */
    static void report() {
        STORE.forEach((key, stored) -> {
            if (stored.getVal() instanceof long[] checksum) {
                Results.addToChecksum(checksum[0], checksum[1]);
            } else {
                Results.add(key.get(0) + "\t" + stored.getVal());
            }
        });
    }

    /** Call it once the topology has ended: until then, its empty batches may still write. */
    static void forget() {
        STORE.clear();
    }

    private static final class Store implements IBackingMap<TransactionalValue> {
        @Override
        public List<TransactionalValue> multiGet(List<List<Object>> keys) {
            List<TransactionalValue> values = new ArrayList<>(keys.size());
            keys.forEach(key -> values.add(STORE.get(key)));
            return values;
        }

        @Override
        public void multiPut(List<List<Object>> keys, List<TransactionalValue> values) {
            for (int at = 0; at < keys.size(); at++) {
                STORE.put(keys.get(at), values.get(at));
            }
        }
    }

    private static final class Batches implements IBatchSpout {
        private final Workload workload;
        private int task;

        Batches(Workload workload) {
            this.workload = workload;
        }

        /** Batches count from 1. */
        private static long blocksThrough(long batch) {
            return batch * BLOCKS_PER_BATCH * Peer.WORKERS;
        }

        @Override
        public void open(Map<String, Object> settings, TopologyContext context) {
            task = context.getThisTaskIndex();
        }

        @Override
        public void emitBatch(long batch, TridentCollector out) {
            long end = Math.min(blocksThrough(batch), workload.blocks());
            for (long block = blocksThrough(batch - 1) + task; block < end; block += Peer.WORKERS) {
                workload.reader().read(block).forEach(tuple -> out.emit(new Values(tuple)));
            }
        }

        /** The batch has committed. */
        @Override
        public void ack(long batch) {
            if (blocksThrough(batch - 1) < workload.blocks() && workload.blocks() <= blocksThrough(batch)) {
                Storm.FINISHED.release();
            }
        }

        @Override
        public void close() {}

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }

        @Override
        public Fields getOutputFields() {
            return VALUE;
        }
    }

    private static final class Split extends BaseFunction {
        private final Workload.Keys keys;

        Split(Workload.Keys keys) {
            this.keys = keys;
        }

        @Override
        public void execute(TridentTuple line, TridentCollector out) {
            keys.forEach(line.getString(0), key -> out.emit(new Values(key)));
        }
    }

    private static final class Checksum implements CombinerAggregator<long[]> {
        @Override
        public long[] init(TridentTuple number) {
            return new long[] {1, number.getLong(0)};
        }

        @Override
        public long[] combine(long[] first, long[] second) {
            return new long[] {first[0] + second[0], first[1] + second[1]};
        }

        @Override
        public long[] zero() {
            return new long[2];
        }
    }
}
