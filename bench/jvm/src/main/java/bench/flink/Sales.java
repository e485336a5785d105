package bench.flink;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.utils.JoinedRowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.Collector;

/** Each auction with its winning bid, once it has expired. In SQL, each better bid would retract a row. */
final class Sales {
    private static final List<String> AUCTION = Auctions.COLUMNS.get("auction");
    private static final List<String> BID = Auctions.COLUMNS.get("bid");
    private static final int OPENS = AUCTION.indexOf("date_time");
    private static final int EXPIRES = AUCTION.indexOf("expires");
    private static final int SELLER = AUCTION.indexOf("seller");
    private static final int PRICE = BID.indexOf("price");
    private static final int BID_TIME = BID.indexOf("date_time");
    private static final int PLACE = BID.indexOf("place");
    private static final Comparator<RowData> BEST_FIRST = Comparator.<RowData>comparingLong(bid -> -bid.getLong(PRICE))
            .thenComparingLong(bid -> millis(bid, BID_TIME))
            .thenComparingLong(bid -> bid.getLong(PLACE));

    private Sales() {}

    private static long millis(RowData row, int column) {
        return row.getTimestamp(column, 3).getMillisecond();
    }

    private static DataStream<RowData> timed(DataStream<RowData> rows, int column) {
        return rows.assignTimestampsAndWatermarks(WatermarkStrategy.<RowData>forBoundedOutOfOrderness(Duration.ofSeconds(4))
                .withTimestampAssigner((row, previous) -> millis(row, column)));
    }

    /** A bid's columns start with {@code bid_}. */
    static DataStream<RowData> of(Auctions auctions) throws IOException {
        List<RowType.RowField> columns = new ArrayList<>(Auctions.rowType("auction").toRowType().getFields());
        BID.forEach(name -> columns.add(new RowType.RowField("bid_" + name, Auctions.type(name))));
        return timed(auctions.stream("auction"), OPENS)
                .connect(timed(auctions.stream("bid"), BID_TIME))
                .keyBy(auction -> auction.getLong(0), bid -> bid.getLong(0), Types.LONG)
                .process(new Winner(), InternalTypeInfo.of(new RowType(columns)));
    }

    /** With each sale, its seller and the mean of their last ten. */
    static DataStream<Tuple2<Long, Double>> lastTen(Auctions auctions) throws IOException {
        TypeInformation<Tuple2<Long, Double>> type = Types.TUPLE(Types.LONG, Types.DOUBLE);
        return of(auctions).keyBy(sale -> sale.getLong(SELLER), Types.LONG).process(new LastTen(), type);
    }

    private static final class Winner extends KeyedCoProcessFunction<Long, RowData, RowData, RowData> {
        private transient ValueState<RowData> auction;
        private transient ValueState<RowData> best;
        private transient ListState<RowData> early;

        @Override
        public void open(OpenContext context) {
            auction = getRuntimeContext().getState(new ValueStateDescriptor<>("auction", Auctions.rowType("auction")));
            best = getRuntimeContext().getState(new ValueStateDescriptor<>("best", Auctions.rowType("bid")));
            early = getRuntimeContext().getListState(new ListStateDescriptor<>("early", Auctions.rowType("bid")));
        }

        @Override
        public void processElement1(RowData opened, Context context, Collector<RowData> out) throws Exception {
            auction.update(opened);
            context.timerService().registerEventTimeTimer(millis(opened, EXPIRES));
            for (RowData bid : early.get()) {
                processElement2(bid, context, out);
            }
            early.clear();
        }

        @Override
        public void processElement2(RowData bid, Context context, Collector<RowData> out) throws Exception {
            RowData open = auction.value();
            if (open == null) {
                early.add(bid);
            } else if (millis(open, OPENS) <= millis(bid, BID_TIME) && millis(bid, BID_TIME) <= millis(open, EXPIRES)) {
                RowData leading = best.value();
                if (leading == null || BEST_FIRST.compare(bid, leading) < 0) {
                    best.update(bid);
                }
            }
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<RowData> out) throws Exception {
            if (best.value() != null) {
                out.collect(new JoinedRowData(auction.value(), best.value()));
            }
            auction.clear();
            best.clear();
        }
    }

    private static final class LastTen extends KeyedProcessFunction<Long, RowData, Tuple2<Long, Double>> {
        private static final Comparator<long[]> IN_ORDER = Arrays::compare;

        /** Expiry, id and price. */
        private transient ValueState<List<long[]>> waiting;
        private transient ValueState<List<Long>> prices;

        @Override
        public void open(OpenContext context) {
            waiting = getRuntimeContext().getState(new ValueStateDescriptor<>("waiting", Types.LIST(TypeInformation.of(long[].class))));
            prices = getRuntimeContext().getState(new ValueStateDescriptor<>("prices", Types.LIST(Types.LONG)));
        }

        @Override
        public void processElement(RowData sale, Context context, Collector<Tuple2<Long, Double>> out) throws Exception {
            List<long[]> sales = waiting.value() == null ? new ArrayList<>() : waiting.value();
            sales.add(new long[] {context.timestamp(), sale.getLong(0), sale.getLong(AUCTION.size() + PRICE)});
            waiting.update(sales);
            context.timerService().registerEventTimeTimer(context.timestamp());
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<Tuple2<Long, Double>> out) throws Exception {
            List<long[]> sales = waiting.value();
            List<Long> last = prices.value() == null ? new ArrayList<>() : prices.value();
            sales.sort(IN_ORDER);
            while (!sales.isEmpty() && sales.get(0)[0] <= time) {
                last.add(sales.remove(0)[2]);
                last.subList(0, Math.max(0, last.size() - 10)).clear();
                out.collect(Tuple2.of(context.getCurrentKey(), last.stream().mapToLong(it -> it).average().orElseThrow()));
            }
            waiting.update(sales);
            prices.update(last);
        }
    }
}
