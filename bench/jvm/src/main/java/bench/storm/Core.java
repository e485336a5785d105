package bench.storm;

import bench.Peer;
import bench.Results;
import bench.Workloads;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.Map;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/**
 * Spouts and bolts. Storm has no end of input, so a marker on a stream of its own stands for it. The
 * marker is repeated, since Storm does not flush a batch left by backpressure until more follows it.
 */
final class Core {
    private static final Fields VALUE = new Fields("value");
    private static final String END = "end";
    private static final long END_EVERY_MS = 20;

    private Core() {}

    static StormTopology topology(Workload workload, boolean acked) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("0", new Source(workload, acked), Peer.WORKERS);
        int steps = workload.isChain() ? Workloads.CHAIN_STEPS : 1;
        for (int step = 1; step <= steps; step++) {
            Stage stage = workload.isChain() ? new Step(step == steps) : new Split(workload.keys());
            String before = String.valueOf(step - 1);
            builder.setBolt(String.valueOf(step), stage, Peer.WORKERS).shuffleGrouping(before).allGrouping(before, END);
        }
        if (!workload.isChain()) {
            builder.setBolt("count", new Count(), Peer.WORKERS).fieldsGrouping("1", VALUE).allGrouping("1", END);
        }
        return builder.createTopology();
    }

    private static void declare(OutputFieldsDeclarer declarer) {
        declarer.declare(VALUE);
        declarer.declareStream(END, new Fields());
    }

    private static final class Source extends BaseRichSpout {
        private final Workload workload;
        private final boolean acked;
        private transient SpoutOutputCollector out;
        private transient Iterator<?> tuples;
        private long block;
        private long pending;
        private long nextEndMs;

        Source(Workload workload, boolean acked) {
            this.workload = workload;
            this.acked = acked;
        }

        @Override
        public void open(Map<String, Object> settings, TopologyContext context, SpoutOutputCollector out) {
            this.out = out;
            block = context.getThisTaskIndex();
            tuples = Collections.emptyIterator();
        }

        @Override
        public void nextTuple() {
            for (; !tuples.hasNext() && block < workload.blocks(); block += Peer.WORKERS) {
                tuples = workload.reader().read(block).iterator();
            }
            if (tuples.hasNext()) {
                // A tuple is its own id, which is all that a replay needs.
                Object tuple = tuples.next();
                out.emit(new Values(tuple), acked ? tuple : null);
                pending += acked ? 1 : 0;
            } else if (pending == 0 && System.currentTimeMillis() >= nextEndMs) {
                out.emit(END, new Values());
                nextEndMs = System.currentTimeMillis() + END_EVERY_MS;
            }
        }

        @Override
        public void ack(Object tuple) {
            pending--;
        }

        @Override
        public void fail(Object tuple) {
            out.emit(new Values(tuple), tuple);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declare(declarer);
        }
    }

    private abstract static class Stage extends BaseRichBolt {
        transient OutputCollector out;
        private final HashSet<Integer> endedSenders = new HashSet<>();

        abstract void take(Tuple tuple);

        /** Called once, when every task before this one has ended. */
        void end() {}

        @Override
        public void prepare(Map<String, Object> settings, TopologyContext context, OutputCollector out) {
            this.out = out;
        }

        @Override
        public void execute(Tuple tuple) {
            if (!tuple.getSourceStreamId().equals(END)) {
                take(tuple);
                out.ack(tuple);
                return;
            }
            if (endedSenders.add(tuple.getSourceTask()) && endedSenders.size() == Peer.WORKERS) {
                end();
            }
            if (endedSenders.size() == Peer.WORKERS) {
                out.emit(END, new Values());
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declare(declarer);
        }
    }

    private static final class Split extends Stage {
        private final Workload.Keys keys;

        Split(Workload.Keys keys) {
            this.keys = keys;
        }

        @Override
        void take(Tuple line) {
            keys.forEach(line.getString(0), key -> out.emit(line, new Values(key)));
        }
    }

    private static final class Count extends Stage {
        private final HashMap<String, long[]> counts = new HashMap<>();

        @Override
        void take(Tuple key) {
            counts.computeIfAbsent(key.getString(0), absent -> new long[1])[0]++;
        }

        @Override
        void end() {
            counts.forEach((key, count) -> Results.add(key + "\t" + count[0]));
            Storm.FINISHED.release();
        }
    }

    /** The last one keeps the checksum too, which saves a hop. */
    private static final class Step extends Stage {
        private final boolean last;
        private long count;
        private long sum;

        Step(boolean last) {
            this.last = last;
        }

        @Override
        void take(Tuple number) {
            long next = Workloads.step(number.getLong(0));
            if (last) {
                count++;
                sum += next;
            } else {
                out.emit(number, new Values(next));
            }
        }

        @Override
        void end() {
            if (last) {
                Results.addToChecksum(count, sum);
                Storm.FINISHED.release();
            }
        }
    }
}
