package bench.flink;

import bench.Blocks;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.util.Collector;

/**
 * Nexmark's streams as Flink's internal rows. The last column, {@code place}, grows along the file. Text
 * that the query does not name is skipped.
 */
record Auctions(StreamExecutionEnvironment env, Path folder, String query) {
    static final Map<String, List<String>> COLUMNS = Map.of(
            "person", List.of("id name email_address credit_card city state date_time extra place".split(" ")),
            "auction", List.of("id item_name description initial_bid reserve date_time expires seller category extra place".split(" ")),
            "bid", List.of("auction bidder price channel url date_time extra place".split(" ")));
    private static final JsonFactory JSON = new JsonFactory();

    static LogicalType type(String column) {
        return switch (column) {
            case "id", "initial_bid", "reserve", "seller", "category", "auction", "bidder", "price", "place" -> new BigIntType();
            case "date_time", "expires" -> new TimestampType(3);
            default -> VarCharType.STRING_TYPE;
        };
    }

    static InternalTypeInfo<RowData> rowType(String table) {
        List<String> names = COLUMNS.get(table);
        return InternalTypeInfo.of(RowType.of(names.stream().map(Auctions::type).toArray(LogicalType[]::new), names.toArray(String[]::new)));
    }

    /** Each of the two tasks takes every other block, so both move through event time together. */
    DataStream<RowData> stream(String table) throws IOException {
        Blocks blocks = Blocks.ofFile(folder.resolve(table + ".jsonl"));
        long half = (blocks.count() + 1) / 2;
        List<String> unread = COLUMNS.get(table).stream().filter(name -> !query.contains(name)).toList();
        return env.fromSequence(0, 2 * half - 1).flatMap((Long number, Collector<RowData> out) -> {
            long block = number % half * 2 + number / half;
            if (block < blocks.count()) {
                parse(blocks.read(block), COLUMNS.get(table), unread, block << 16, out);
            }
        }, rowType(table));
    }

    private static void parse(byte[] lines, List<String> names, List<String> unread, long place, Collector<RowData> out)
            throws IOException {
        Map<String, Integer> columns = new HashMap<>();
        names.forEach(name -> columns.put(name, columns.size()));
        int[] times = {names.indexOf("date_time"), names.indexOf("expires")};
        boolean[] isUnread = new boolean[names.size()];
        unread.forEach(name -> isUnread[columns.get(name)] = true);
        try (JsonParser parser = JSON.createParser(lines)) {
            while (parser.nextToken() == JsonToken.START_OBJECT) {
                GenericRowData row = new GenericRowData(names.size());
                for (String field; (field = parser.nextFieldName()) != null; ) {
                    int column = columns.get(field);
                    if (parser.nextToken() == JsonToken.VALUE_NUMBER_INT) {
                        row.setField(column, parser.getLongValue());
                    } else if (column == times[0] || column == times[1]) {
                        row.setField(column, time(parser.getTextCharacters(), parser.getTextOffset()));
                    } else if (!isUnread[column]) {
                        row.setField(column, StringData.fromString(parser.getText()));
                    }
                }
                row.setField(names.size() - 1, place++);
                out.collect(row);
            }
        }
    }

    /** Reads {@code 2026-03-04T10:00:00Z}, which is quicker than any general parser. */
    private static TimestampData time(char[] text, int at) {
        long day = LocalDate.of(two(text, at) * 100 + two(text, at + 2), two(text, at + 5), two(text, at + 8)).toEpochDay();
        return TimestampData.fromEpochMillis(1000 * (((day * 24 + two(text, at + 11)) * 60 + two(text, at + 14)) * 60 + two(text, at + 17)));
    }

    private static int two(char[] digits, int at) {
        return (digits[at] - '0') * 10 + digits[at + 1] - '0';
    }

    static HashMap<Long, String> side(Path folder) throws IOException {
        HashMap<Long, String> rows = new HashMap<>();
        try (JsonParser parser = JSON.createParser(folder.resolve("side.jsonl").toFile())) {
            while (parser.nextToken() == JsonToken.START_OBJECT) {
                parser.nextFieldName();
                long key = parser.nextLongValue(-1);
                parser.nextFieldName();
                rows.put(key, parser.nextTextValue());
                parser.nextToken();
            }
        }
        return rows;
    }
}
