//! Avro under a real registry. fastavro writes the input and reads the output.

use std::{collections::BTreeMap, fs, path::Path, process::Command, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use rdkafka::Message as _;
use serde::{Deserialize, Serialize};
use serde_json::json;
use stormglass::prelude::*;
use stormglass_kafka::{Avro, BadRecord, Consumed, Kafka, KafkaSink, KafkaSpout, Message, Record};
use stormglass_rig::{Kind, Process, Proxy, Server, assert_says, free_port, python};
use tempfile::TempDir;

use crate::{
    assert_stops,
    job::Job,
    topic::{TestTopic, shared_broker},
};

/// Registers three versions of an order.
const SCHEMAS: &str = r#"
import base64, datetime, decimal, fastavro, io, json, urllib.request
def post(subject, schema):
    body = json.dumps({'schema': json.dumps(schema)}).encode()
    request = urllib.request.Request(f'{registry}/subjects/{subject}/versions', body, {'Content-Type': 'application/json'})
    return json.load(urllib.request.urlopen(request))['id']
def record(name, *fields): return {'type': 'record', 'name': name, 'namespace': 'shop', 'fields': list(fields)}
def field(name, kind, **more): return {'name': name, 'type': kind, **more}
shared = [field('at', {'type': 'long', 'logicalType': 'timestamp-millis'}),
    field('price', {'type': 'bytes', 'logicalType': 'decimal', 'precision': 9, 'scale': 2})]
status = field('status', {'type': 'enum', 'name': 'Status', 'symbols': ['New', 'Paid']}, default='New')
lines = field('lines', {'type': 'array', 'items': {'type': 'map', 'values': 'double'}}, default=[])
buyer = record('Buyer', field('name', 'string'))
versions = [record('Order', field('id', 'int'), *shared, field('dropped', 'string', default='')),
    record('Order', field('id', 'long'), *shared, status),
    record('Order', status, field('id', 'long'), *shared, lines, field('buyer', ['null', buyer], default=None))]
ids = [post(f'{source}-value', version) for version in versions]
post(f'{target}-value', versions[2])
def frame(version, order):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, versions[version], order)
    return b'\0' + ids[version].to_bytes(4, 'big') + out.getvalue()
def order(id):
    at = datetime.datetime.fromtimestamp(id, datetime.timezone.utc)
    added = [{'dropped': 'x'}, {'status': 'Paid'}, {'status': 'New', 'lines': [{'kg': 0.5}], 'buyer': {'name': f'雨 {id}'}}]
    return {'id': id, 'at': at, 'price': decimal.Decimal(id - 50) / 100, **added[id % 3]}
def show(value): print(base64.b64encode(value).decode())
"#;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Order {
    id: u64,
    at: Time,
    price: Decimal,
    #[serde(default)]
    status: Status,
    #[serde(default)]
    lines: Vec<BTreeMap<String, f64>>,
    buyer: Option<Buyer>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
enum Status {
    #[default]
    New,
    Paid,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Buyer {
    name: String,
}

struct Shop {
    registry: Server,
    source: TestTopic,
    target: TestTopic,
    folder: TempDir,
}

impl Shop {
    fn new() -> Self {
        Self {
            registry: Server::start(Kind::Registry),
            source: TestTopic::new(1),
            target: TestTopic::new(1),
            folder: TempDir::new().unwrap(),
        }
    }

    fn python(&self, script: &str) -> String {
        let names = json!([self.registry.url(), self.source.name, self.target.name]);
        python(self.folder.path(), &format!("registry, source, target = {names}{SCHEMAS}{script}"))
    }

    /// The values that a script shows.
    fn values(&self, script: &str) -> Vec<Vec<u8>> {
        self.python(script).lines().map(|line| BASE64_STANDARD.decode(line).unwrap()).collect()
    }

    fn send(&self, values: &[Vec<u8>]) {
        self.source.send(values.iter().map(|value| self.source.record().payload(&value[..])));
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Copied(args: (Kafka, [String; 2], bool)) {
        spout orders: KafkaSpout<Avro<Order>> = KafkaSpout::new(&args.0, &args.1[0]).range_size(7).stop_at_end(args.2);
        bolt wrap(order: Record<Order>) -> Message<Order> {
            emit!(Message::new(order.value));
        }
        sink copies: KafkaSink<Avro<Order>> = KafkaSink::exactly_once(&args.0, &args.1[1], &args.1[1]);
        sink bad: LineSink<BadRecord> = LineSink::file("bad")?;

        orders.Good -> wrap -> copies;
        orders.Bad -> bad;
    }
}

#[test]
#[ignore = "the body of a process"]
fn child() {
    let Ok(line) = std::env::var("CHILD") else { return };
    let (registry, topics, life): (String, _, u64) = serde_json::from_str(&line).unwrap();
    let options = Options::new()
        .state("state.db")
        .workers(1 + life as usize % 3)
        .batch(Duration::from_millis(10 + life % 2 * 40));
    Copied::run(
        (Kafka::new(shared_broker()).schema_registry(registry), topics, life == 20),
        options,
    )
    .unwrap();
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |it| it.len())
}

#[test]
fn a_schema_that_evolves_is_read_and_written_once_across_twenty_kills() {
    let shop = Shop::new();
    let values = shop.values(
        "for id in range(2100): show(b'garbage' if id % 10 == 9 else frame(id % 3, order(id)))",
    );
    let bad = shop.folder.path().join("bad");
    for (life, values) in values.chunks(100).enumerate() {
        shop.send(values);
        let (mut command, before) = (Command::new(std::env::current_exe().unwrap()), size(&bad));
        command
            .args(["--exact", "avro::child", "--ignored", "--nocapture"])
            .current_dir(&shop.folder);
        let mut job = Process::start(command.env(
            "CHILD",
            json!([shop.registry.url(), [&shop.source.name, &shop.target.name], life]).to_string(),
        ));
        if life < 20 {
            // Both sinks publish a batch at the same time, and the file is the quicker.
            job.run_until("a batch has committed", |_| size(&bad) > before);
            job.kill();
        } else {
            job.succeeds();
        }
    }
    let copies = shop
        .target
        .messages(0)
        .into_iter()
        .map(|it| BASE64_STANDARD.encode(it.payload().unwrap()) + "\n");
    fs::write(shop.folder.path().join("copies"), String::from_iter(copies)).unwrap();
    let check = "
def read(value):
    schema = json.load(urllib.request.urlopen(f'{registry}/schemas/ids/{int.from_bytes(value[1:5], \"big\")}'))['schema']
    return fastavro.schemaless_reader(io.BytesIO(value[5:]), json.loads(schema))
found = sorted((read(base64.b64decode(line)) for line in open('copies')), key=lambda order: order['id'])
expected = [{'status': 'New', 'lines': [], 'buyer': None, **order(id)} for id in range(2100) if id % 10 != 9]
print(len(found), [(a, b) for a, b in zip(found, expected) if {**a, 'dropped': 0} != {**b, 'dropped': 0}][:1])";
    assert_eq!(shop.python(check), "1890 []");
    assert_eq!(fs::read_to_string(bad).unwrap().lines().count(), 210);
}

#[test]
fn a_record_is_bad_only_if_the_registry_has_spoken() {
    let shop = Shop::new();
    shop.send(&shop.values("whole = frame(2, order(5))
for value in [whole, whole[:-2], whole + b'\\0', b'\\0\\0\\0\\x10\\0' + whole[5:], b'{\"id\": 1}', frame(0, order(0) | {'id': -1})]: show(value)"));
    shop.source.send([shop.source.record()]);
    let kafka = |url: &str| shop.source.kafka.clone().schema_registry(url);
    let job = |url: &str| {
        Job::new(|| {
            KafkaSpout::<Option<Avro<Order>>>::new(&kafka(url), &shop.source.name).stop_at_end(true)
        })
        .unwrap()
    };

    let proxy = Proxy::to(shop.registry.port);
    let relayed = Kind::Registry.url(proxy.port);
    let rows = job(&relayed).finish().unwrap();
    let shown = rows.iter().map(|row| match row {
        Consumed::Good(record) => format!("{:?}", record.value),
        Consumed::Bad(bad) => bad.reason.clone(),
    });
    let expected = [
        "雨 5",
        "under schema",
        "1 bytes are left over",
        "has no schema 4096",
        "a zero byte",
        "`id`: invalid value",
        "None",
    ];
    assert_eq!(rows.len(), expected.len());
    shown.zip(expected).for_each(|(shown, words)| assert_says(&shown, &[words]));

    proxy.set_down(true);
    let mut paused = job(&relayed);
    assert!(paused.step().and_then(|_| paused.step()).unwrap_err().is_unavailable());
    proxy.set_down(false);
    assert_eq!(paused.finish().unwrap().len(), expected.len());

    let nobody = Kind::Registry.url(free_port()).replace("//", "//me:hunter2@");
    assert_stops(job(&nobody).finish(), &["cannot ask the schema registry", "me:***@"]);
    assert_stops(
        job(&format!("{}/other", shop.registry.url())).finish(),
        &["check the URL's path"],
    );
    assert_stops(
        Job::new(|| KafkaSpout::<Avro<Order>>::new(&shop.source.kafka, &shop.source.name)),
        &["schema_registry"],
    );

    let sink = |topic: &TestTopic| {
        KafkaSink::<Avro<serde_json::Value>>::at_least_once(&kafka(&relayed), &topic.name)
    };
    assert_stops(sink(&TestTopic::new(1)).prepare(1), &["has no subject", "-value`"]);
    for (order, words) in [
        (
            json!({ "id": 1, "at": "2026-03-04T10:00:00Z", "price": "0.001" }),
            "`price`: the type Decimal cannot hold",
        ),
        (
            json!({ "id": 1, "at": "2026-03-04T10:00:00.0001Z", "price": "1" }),
            "`at`: the type TimestampMillis cannot hold",
        ),
        (json!({ "id": 1, "at": "2026-03-04T10:00:00Z" }), "`price`: the tuple lacks it"),
        (json!({ "id": 1, "colour": "red" }), "there is no field `colour`"),
    ] {
        assert_stops(sink(&shop.target).write(Message::new(order)), &[words]);
    }
}
