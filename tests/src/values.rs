//! Values of every shape that serde has, and a check that a state gives them back.

use std::{collections::BTreeMap, fmt, ops::Range};

use fastrand::Rng;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;
use stormglass::prelude::*;

use crate::Shards;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Any {
    Unit,
    Nothing(Option<Option<()>>, Marker),
    Integers(i8, u64, i64, i128, u128),
    Floats {
        small: f32,
        large: f64,
    },
    Text(String, char),
    Bytes(Bytes),
    Options(Option<Option<Box<Any>>>),
    List(Vec<Option<Option<f64>>>),
    AnyKeys(Pairs),
    TextKeys(BTreeMap<String, Any>),
    OptionalKeys(BTreeMap<Option<Option<String>>, bool>),
    TupleKeys(BTreeMap<(u8, bool), char>),
    Internal(Internal),
    Adjacent(Adjacent),
    Untagged(Untagged),
    Flat {
        id: u8,
        #[serde(flatten)]
        rest: Rest,
    },
    Raw(Box<RawValue>),
    Json(serde_json::Value),
    Collections(SlotList<Any>, SlotMap<i128, Option<Option<u8>>>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marker;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rest {
    float: f64,
    options: Option<Option<u8>>,
    by_number: BTreeMap<i32, f32>,
    by_pair: BTreeMap<(u8, u8), ()>,
    bytes: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Internal {
    Unit,
    Newtype(Rest),
    Fields { adjacent: Adjacent },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", content = "content")]
pub enum Adjacent {
    Unit,
    Newtype(Option<Option<f64>>),
    Tuple(u8, Rest),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Untagged {
    Number(u64),
    Float(f64),
    Text(String),
    Fields(Rest),
}

/// Bytes as `serde_bytes` hands them over.
#[derive(Clone, Debug)]
pub struct Bytes(Vec<u8>);

/// A map whose keys need no order.
#[derive(Clone, Debug)]
pub struct Pairs(Vec<(Any, Any)>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl Serialize for Pairs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_byte_buf(Self(Vec::new()))
    }
}

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl Visitor<'_> for Bytes {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("bytes")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.into()))
    }
}

impl<'de> Visitor<'de> for Pairs {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn several<T, C: FromIterator<T>>(rng: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> C {
    (0..rng.usize(..4)).map(|_| make(rng)).collect()
}

fn options<T>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<Option<T>> {
    (rng.u8(..4) > 0).then(|| rng.bool().then(|| make(rng)))
}

fn float(rng: &mut Rng) -> f64 {
    let any = f64::from_bits(rng.u64(..));
    pick(rng, &[any, any, 0.0, -0.0, 1.0, 0.1, 5e-324, f64::NAN, f64::INFINITY, f64::NEG_INFINITY])
}

fn text(rng: &mut Rng) -> String {
    let reserved =
        ["$sg.some", "$sg.float", "$sg.map", "$sg.bytes", "$sg.entries", "$sg.timers", "$sg.life"];
    let odd = ["", "1", "null", "NaN", "true", "\0", "\"\\\n", "é🌩"];
    pick(rng, &[&reserved[..], &odd].concat()).into()
}

fn rest(rng: &mut Rng) -> Rest {
    Rest {
        float: float(rng),
        options: options(rng, |rng| rng.u8(..)),
        by_number: several(rng, |rng| (rng.i32(..), float(rng) as f32)),
        by_pair: several(rng, |rng| ((rng.u8(..), 0), ())),
        bytes: Bytes(several(rng, |rng| rng.u8(..))),
    }
}

fn adjacent(rng: &mut Rng) -> Adjacent {
    let choices =
        [Adjacent::Unit, Adjacent::Newtype(options(rng, float)), Adjacent::Tuple(1, rest(rng))];
    pick(rng, &choices)
}

fn any(rng: &mut Rng, depth: u8) -> Any {
    let inner = |rng: &mut Rng| any(rng, depth.saturating_sub(1));
    match rng.u8(..if depth == 0 { 15 } else { 24 }) {
        0 => Any::Unit,
        1 => Any::Nothing(options(rng, |_| ()), Marker),
        2 => Any::Integers(rng.i8(..), rng.u64(..), rng.i64(..), rng.i128(..), rng.u128(..)),
        3 => Any::Floats {
            small: pick(&mut rng.fork(), &[f32::from_bits(rng.u32(..)), f32::NAN]),
            large: float(rng),
        },
        4 => Any::Text(text(rng), rng.char(..)),
        5 => Any::Bytes(rest(rng).bytes),
        6 => Any::List(several(rng, |rng| options(rng, float))),
        7 => Any::OptionalKeys(several(rng, |rng| (options(rng, text), rng.bool()))),
        8 => Any::TupleKeys(several(rng, |rng| ((rng.u8(..), rng.bool()), rng.char(..)))),
        9 => Any::Internal(match rng.u8(..3) {
            0 => Internal::Unit,
            1 => Internal::Newtype(rest(rng)),
            _ => Internal::Fields { adjacent: adjacent(rng) },
        }),
        10 => Any::Adjacent(adjacent(rng)),
        11 => Any::Untagged(match rng.u8(..4) {
            0 => Untagged::Number(rng.u64(..)),
            1 => Untagged::Float(float(rng)),
            2 => Untagged::Text(text(rng)),
            _ => Untagged::Fields(rest(rng)),
        }),
        12 => Any::Flat { id: rng.u8(..), rest: rest(rng) },
        13 => {
            let json = pick(rng, &["null", "[1, 2.50]", r#"{"$sg.float":"NaN"}"#]);
            Any::Raw(RawValue::from_string(json.into()).unwrap())
        }
        14 => Any::Json(
            serde_json::json!({ text(rng): [text(rng), null, rng.i64(..), { text(rng): 0.5 }] }),
        ),
        15 | 16 => Any::Options(options(rng, |rng| inner(rng).into())),
        17..=19 => Any::AnyKeys(Pairs(several(rng, |rng| (inner(rng), inner(rng))))),
        20 | 21 => Any::TextKeys(several(rng, |rng| (text(rng), inner(rng)))),
        _ => Any::Collections(
            several(rng, inner),
            several(rng, |rng| (rng.i128(..), options(rng, |_| 1))),
        ),
    }
}

/// A key's whole value is as odd as its parts.
fn value(seed: u64) -> Option<Option<Any>> {
    options(&mut Rng::with_seed(seed), |rng| any(rng, 3))
}

/// Sets each key to the value of that seed, and finds it there if the key comes again.
#[derive(Default)]
struct Keep;

impl Keyed for Keep {
    type In = u64;
    type Value = Option<Option<Any>>;
    type Out = ();

    fn update(
        &mut self,
        seed: u64,
        slot: &mut Slot<Self::Value>,
        _: &mut impl Emit<()>,
    ) -> Result<()> {
        match slot.get_mut().map(|found| format!("{found:?}")) {
            None => slot.set(value(seed)),
            Some(found) if found == format!("{:?}", value(seed)) => {}
            Some(found) => return Err(Error::permanent(format_args!("seed {seed}: {found}"))),
        }
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Values(seeds: Vec<u64>) {
        spout input: Shards<u64, OpaqueSpout> = Shards::new([seeds.to_vec()]);
        state values: Opaque<u64, Keep>;
        input -> values by fields(self);
    }
}

/// Runs twice with these options, and compares each value with the one that was put in.
///
/// # Panics
///
/// If one differs.
pub fn assert_values_come_back(seeds: &Range<u64>, options: impl Fn() -> Options) {
    for run in 1..=2 {
        let input = Vec::from_iter((0..run).flat_map(|_| seeds.clone()));
        let done = Values::run(input, options().workers(run)).unwrap();
        let found = BTreeMap::from_iter(done.values.iter().map(Result::unwrap));
        for seed in seeds.clone() {
            assert_eq!(format!("{:?}", found[&seed]), format!("{:?}", value(seed)), "seed {seed}");
        }
    }
}
