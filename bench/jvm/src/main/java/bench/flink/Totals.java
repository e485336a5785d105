package bench.flink;

import bench.Results;
import java.util.List;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Totals in checkpointed state. Flink's own {@code sum} would emit an update for each tuple. */
abstract class Totals<T> extends AbstractStreamOperator<String>
        implements OneInputStreamOperator<T, String>, BoundedOneInput {

    static final class Words extends Totals<String> {
        private final ValueStateDescriptor<Long> descriptor = new ValueStateDescriptor<>("count", Types.LONG);
        private transient ValueState<Long> count;

        @Override
        public void open() throws Exception {
            count = getPartitionedState(descriptor);
        }

        @Override
        public void processElement(StreamRecord<String> word) throws Exception {
            Long before = count.value();
            count.update(before == null ? 1 : before + 1);
        }

        @Override
        public void endInput() throws Exception {
            this.<String>getKeyedStateBackend().applyToAllKeys(
                VoidNamespace.INSTANCE, VoidNamespaceSerializer.INSTANCE, descriptor,
                (word, state) -> output.collect(new StreamRecord<>(word + "\t" + state.value())));
        }
    }

    static final class Checksum extends Totals<Long> {
        private transient ListState<long[]> saved;
        private long count;
        private long sum;

        @Override
        public void initializeState(StateInitializationContext context) throws Exception {
            saved = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("sum", long[].class));
            for (long[] part : saved.get()) {
                count += part[0];
                sum += part[1];
            }
        }

        @Override
        public void snapshotState(StateSnapshotContext context) throws Exception {
            saved.update(List.<long[]>of(new long[] {count, sum}));
        }

        @Override
        public void processElement(StreamRecord<Long> number) {
            count++;
            sum += number.getValue();
        }

        @Override
        public void endInput() {
            Results.addToChecksum(count, sum);
        }
    }
}
