//! The paths that the manual shows, apart from those that its own programs use.
#![expect(unused_imports, reason = "it is enough that they resolve")]

use stormglass::{
    Average, Cause, Collected, Feeder, NonTransactionalSpout, Opening, Running, StateView, Task,
    Test, TestRun, args,
    metrics::{Counters, Metrics, Progress},
    prelude::{
        Aggregate, AnyTuple, AsyncBolt, BadRow, Bolt, Channel, CompactString, Count, Csv, CsvSink,
        Cut, DeadLetter, Direct, Done, Emit, Error, Failure, Filter, FlatMap, Folder, Held, Join,
        Joined, JsonLines, JsonLinesSink, Key, Keyed, Line, LineSink, Lines, Map, Max, Mean,
        Measure, Min, Next, NonTransactional, Opaque, OpaqueSpout, Options, OwnedKey,
        PartitionedSpout, Placed, Result, Row, Semantics, Side, Sink, Slot, Spout, SpoutOutput,
        SqliteSink, Stdin, Sum, Time, TopK, Transactional, TransactionalSpout, Window, channel,
        clap, topology,
    },
    store::{Changes, Entry, Memory, Page, Record, Sqlite, Store, conformance, open},
};
