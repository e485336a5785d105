package bench.flink;

import bench.Results;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Turns rows into JSON Lines, and passes those on in blocks. A time is its milliseconds. */
final class JsonRows extends AbstractStreamOperator<byte[]> implements OneInputStreamOperator<Row, byte[]>, BoundedOneInput {
    private static final int BLOCK_BYTES = 32 << 10;

    private transient ByteArrayOutputStream block;
    private transient JsonGenerator json;
    private transient boolean hasEnded;

    @Override
    public void open() throws IOException {
        block = new ByteArrayOutputStream();
        json = new JsonFactory().createGenerator(block).setRootValueSeparator(null);
    }

    @Override
    public void processElement(StreamRecord<Row> record) throws IOException {
        Row row = record.getValue();
        if (row.getKind() == RowKind.UPDATE_BEFORE || row.getKind() == RowKind.DELETE) {
            return;
        }
        json.writeStartArray();
        for (int column = 0; column < row.getArity(); column++) {
            write(row.getField(column));
        }
        json.writeEndArray();
        json.writeRaw('\n');
        if (block.size() >= BLOCK_BYTES) {
            flush();
        }
    }

    private void write(Object cell) throws IOException {
        if (cell instanceof Long number) {
            json.writeNumber(number);
        } else if (cell instanceof StringData text) {
            byte[] bytes = text.toBytes();
            json.writeUTF8String(bytes, 0, bytes.length);
        } else if (cell instanceof TimestampData time) {
            json.writeNumber(time.getMillisecond());
        } else if (cell instanceof DecimalData decimal) {
            json.writeNumber(decimal.toBigDecimal());
        } else {
            json.writeObject(cell);
        }
    }

    private void flush() throws IOException {
        json.flush();
        if (block.size() > 0) {
            output.collect(new StreamRecord<>(block.toByteArray()));
            block.reset();
        }
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) throws IOException {
        flush();
    }

    @Override
    public void endInput() throws IOException {
        flush();
        hasEnded = true;
    }

    /** No reader sees the last rows before this. */
    @Override
    public void notifyCheckpointComplete(long checkpoint) throws Exception {
        super.notifyCheckpointComplete(checkpoint);
        if (hasEnded) {
            Results.end();
        }
    }
}
