package bench.flink;

import bench.Event;
import bench.Workloads;
import java.io.Serializable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Set;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.AllWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/**
 * Yahoo's job and Nexmark's queries. Events are filtered and cut down to what the job needs
 * before they cross the network, and windows reduce as tuples come.
 */
final class EventJobs {
    private static final Duration WINDOW = Duration.ofMillis(Workloads.WINDOW_MS);
    private static final Duration SLIDE = Duration.ofSeconds(2);
    private static final Set<String> LOCAL_STATES = Set.of("OR", "ID", "CA");

    private static final TypeInformation<Tuple3<String, Long, Long>> CAMPAIGN_TIME_COUNT =
        Types.TUPLE(Types.STRING, Types.LONG, Types.LONG);
    private static final TypeInformation<Tuple3<Long, Long, Long>> AUCTION_TIME_COUNT =
        Types.TUPLE(Types.LONG, Types.LONG, Types.LONG);
    /** The text is null for an auction. */
    private static final TypeInformation<Tuple3<Long, Long, String>> SELLER_NUMBER_TEXT =
        Types.TUPLE(Types.LONG, Types.LONG, Types.STRING);

    private interface Pick<T> extends Serializable {
        /** The event's tuple, or null to drop it. */
        T from(Event event);
    }

    private EventJobs() {}

    private static <T> DataStream<T> pick(DataStream<byte[]> blocks, TypeInformation<T> type, Pick<T> pick) {
        return blocks.flatMap((byte[] block, Collector<T> out) -> Event.forEach(block, event -> {
            T tuple = pick.from(event);
            if (tuple != null) {
                out.collect(tuple);
            }
        }), type);
    }

    /** A tuple's second field is its time. */
    private static <T extends Tuple> DataStream<T> timed(DataStream<T> tuples) {
        return tuples.assignTimestampsAndWatermarks(WatermarkStrategy.<T>forMonotonousTimestamps()
            .withTimestampAssigner((tuple, previous) -> tuple.<Long>getField(1)));
    }

    private static <K> Tuple3<K, Long, Long> addCounts(Tuple3<K, Long, Long> total, Tuple3<K, Long, Long> next) {
        return Tuple3.of(total.f0, total.f1, total.f2 + next.f2);
    }

    static DataStream<String> yahoo(DataStream<byte[]> blocks, HashMap<String, String> campaigns) {
        return timed(pick(blocks, CAMPAIGN_TIME_COUNT,
                event -> event.kind.equals("view") ? Tuple3.of(campaigns.get(event.ad), event.time, 1L) : null))
            .keyBy(view -> view.f0, Types.STRING)
            .window(TumblingEventTimeWindows.of(WINDOW))
            .reduce(EventJobs::addCounts)
            .map(views -> Workloads.windowStart(views.f1) + "\t" + views.f0 + "\t" + views.f2, Types.STRING);
    }

    static DataStream<String> q3(DataStream<byte[]> blocks) {
        return pick(blocks, SELLER_NUMBER_TEXT, event -> switch (event.kind) {
                case "Person" -> LOCAL_STATES.contains(event.state)
                    ? Tuple3.of(event.id, 0L, event.name + "\t" + event.city + "\t" + event.state) : null;
                case "Auction" -> event.category == 10 ? Tuple3.of(event.seller, event.id, null) : null;
                default -> null;
            })
            .keyBy(tuple -> tuple.f0, Types.LONG)
            .process(new Sellers());
    }

    /** Keeps a person for good, and auctions until their seller has come. */
    private static final class Sellers extends KeyedProcessFunction<Long, Tuple3<Long, Long, String>, String> {
        private transient ValueState<String> person;
        private transient ListState<Long> waiting;

        @Override
        public void open(OpenContext context) {
            person = getRuntimeContext().getState(new ValueStateDescriptor<>("person", Types.STRING));
            waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", Types.LONG));
        }

        @Override
        public void processElement(Tuple3<Long, Long, String> tuple, Context context, Collector<String> out)
                throws Exception {
            if (tuple.f2 != null) {
                person.update(tuple.f2);
                waiting.get().forEach(auction -> out.collect(tuple.f2 + "\t" + auction));
                waiting.clear();
            } else if (person.value() != null) {
                out.collect(person.value() + "\t" + tuple.f1);
            } else {
                waiting.add(tuple.f1);
            }
        }
    }

    /** Bids are counted by slide first, since a sliding window would update five counts for each. */
    static DataStream<String> q5(DataStream<byte[]> blocks) {
        return timed(pick(blocks, AUCTION_TIME_COUNT,
                event -> event.kind.equals("Bid") ? Tuple3.of(event.auction, event.time, 1L) : null))
            .keyBy(bid -> bid.f0, Types.LONG)
            .window(TumblingEventTimeWindows.of(SLIDE))
            .reduce(EventJobs::addCounts)
            .keyBy(bids -> bids.f0, Types.LONG)
            .window(SlidingEventTimeWindows.of(WINDOW, SLIDE))
            .reduce(EventJobs::addCounts)
            .windowAll(TumblingEventTimeWindows.of(SLIDE))
            .aggregate(new Hottest(), new Hottest.Lines(), Hottest.TYPE, Types.STRING);
    }

    /** The most bids, followed by the auctions that have them. */
    private static final class Hottest implements AggregateFunction<Tuple3<Long, Long, Long>, List<Long>, List<Long>> {
        static final TypeInformation<List<Long>> TYPE = Types.LIST(Types.LONG);

        @Override
        public List<Long> createAccumulator() {
            return new ArrayList<>(List.of(0L));
        }

        @Override
        public List<Long> add(Tuple3<Long, Long, Long> bids, List<Long> hottest) {
            if (bids.f2 > hottest.get(0)) {
                return new ArrayList<>(List.of(bids.f2, bids.f0));
            }
            if (bids.f2.equals(hottest.get(0))) {
                hottest.add(bids.f0);
            }
            return hottest;
        }

        @Override
        public List<Long> getResult(List<Long> hottest) {
            return hottest;
        }

        @Override
        public List<Long> merge(List<Long> first, List<Long> second) {
            throw new UnsupportedOperationException("only session windows merge");
        }

        static final class Lines implements AllWindowFunction<List<Long>, String, TimeWindow> {
            @Override
            public void apply(TimeWindow window, Iterable<List<Long>> results, Collector<String> out) {
                List<Long> hottest = results.iterator().next();
                for (long auction : hottest.subList(1, hottest.size())) {
                    out.collect(window.getEnd() + "\t" + auction + "\t" + hottest.get(0));
                }
            }
        }
    }

    /** A key's window reduces to its person's name, if any, and whether it has an auction. */
    static DataStream<String> q8(DataStream<byte[]> blocks) {
        TypeInformation<Tuple4<Long, Long, String, Boolean>> type =
            Types.TUPLE(Types.LONG, Types.LONG, Types.STRING, Types.BOOLEAN);
        return timed(pick(blocks, type, event -> switch (event.kind) {
                case "Person" -> Tuple4.of(event.id, event.time, event.name, false);
                case "Auction" -> Tuple4.of(event.seller, event.time, null, true);
                default -> null;
            }))
            .keyBy(tuple -> tuple.f0, Types.LONG)
            .window(TumblingEventTimeWindows.of(WINDOW))
            .reduce((a, b) -> Tuple4.of(a.f0, a.f1, a.f2 != null ? a.f2 : b.f2, a.f3 || b.f3))
            .filter(user -> user.f2 != null && user.f3)
            .map(user -> Workloads.windowStart(user.f1) + "\t" + user.f0 + "\t" + user.f2, Types.STRING);
    }
}
