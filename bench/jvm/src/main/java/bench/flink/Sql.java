package bench.flink;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.types.utils.DataTypeUtils;

/**
 * Runs the file {@code query.sql} of the scratch folder on Nexmark's tables. Its rows go to the folder
 * {@code rows} beside it, as JSON arrays, and each checkpoint commits them.
 */
public final class Sql {
    private static final Pattern SETTING = Pattern.compile("SET '(.*)' = '(.*)';");
    private static final Pattern TABLE = Pattern.compile("(?:FROM|JOIN|TABLE) (\\w+)");

    private Sql() {}

    /** What the file's statements {@code SET} say. Of two for one key, the later counts. */
    static Map<String, String> settings(Path scratch) throws IOException {
        Map<String, String> settings = new HashMap<>();
        SETTING.matcher(Files.readString(scratch.resolve("query.sql"))).results().forEach(it -> settings.put(it.group(1), it.group(2)));
        return settings;
    }

    static void add(StreamExecutionEnvironment env, Path input, Path scratch) throws IOException {
        String text = Files.readString(scratch.resolve("query.sql"));
        String query = SETTING.matcher(text).replaceAll("").replace(";", "");
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        settings(scratch).forEach(tables.getConfig()::set);
        declare(tables, new Auctions(env, input, query), query);
        if (query.contains("side(")) {
            tables.createTemporaryFunction("side", new Side(Auctions.side(input)));
        }

        Table result = tables.sqlQuery(query);
        // Flink's own forms of text and time spare a conversion.
        Schema.Builder columns = Schema.newBuilder();
        result.getResolvedSchema().getColumns().forEach(it -> columns.column(it.getName(),
                DataTypeUtils.toInternalDataType(DataTypeUtils.removeTimeAttribute(it.getDataType()))));
        var folder = new org.apache.flink.core.fs.Path(scratch.resolve("rows").toUri());
        tables.toChangelogStream(result, columns.build(), ChangelogMode.upsert())
                .transform("json", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO, new JsonRows())
                .sinkTo(FileSink.forRowFormat(folder, (byte[] lines, OutputStream out) -> out.write(lines))
                        .withBucketAssigner(new BasePathBucketAssigner<>())
                        .withRollingPolicy(OnCheckpointRollingPolicy.build())
                        .build());
    }

    /** Only the tables that the query names, since a source runs even if nothing takes its rows. */
    private static void declare(StreamTableEnvironment tables, Auctions auctions, String query) throws IOException {
        Schema timed = Schema.newBuilder().watermark("date_time", "date_time - INTERVAL '4' SECOND").build();
        // At the end of the input Flink drops the open windows of processing time, and closes these.
        Schema clocked = Schema.newBuilder()
                .columnByExpression("clock", "CURRENT_ROW_TIMESTAMP()")
                .watermark("clock", "clock")
                .build();
        for (String name : TABLE.matcher(query).results().map(it -> it.group(1)).distinct().toList()) {
            switch (name) {
                case "person", "auction", "bid" -> tables.createTemporaryView(name, auctions.stream(name));
                case "timed_person", "timed_auction", "timed_bid" ->
                        tables.createTemporaryView(name, auctions.stream(name.substring("timed_".length())), timed);
                case "clocked_bid" -> tables.createTemporaryView(name, auctions.stream("bid"), clocked);
                case "sale" -> tables.createTemporaryView(name, Sales.of(auctions));
                case "last_ten" -> tables.createTemporaryView(name, Sales.lastTen(auctions));
                default -> { }
            }
        }
    }

    /** Looks a key up in the side table, which each task has in memory. */
    public static final class Side extends ScalarFunction {
        private final HashMap<Long, String> rows;

        Side(HashMap<Long, String> rows) {
            this.rows = rows;
        }

        public String eval(Long key) {
            return rows.get(key);
        }
    }
}
