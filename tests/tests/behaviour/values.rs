//! A state gives back what was put in.

use std::collections::BTreeMap;

use stormglass::{
    prelude::*,
    store::{Memory, to_json},
};
use stormglass_tests::{Shards, seeds, values::assert_values_come_back};

use crate::{assert_says, refusal};

#[test]
fn any_value_comes_back_without_a_store_and_with_one() {
    let (seeds, folder, memory) = (seeds(2000), tempfile::tempdir().unwrap(), Memory::non_atomic());
    assert_values_come_back(&seeds, Options::new);
    assert_values_come_back(&seeds, || Options::new().store(memory.clone()).cache(50));
    assert_values_come_back(&seeds, || Options::new().state(folder.path().join("state.db")));
}

#[test]
fn an_ordinary_value_is_plain_json() {
    #[derive(serde::Serialize)]
    enum Shape {
        Point,
        Circle { radius: f32 },
    }
    let numbers = (u64::MAX, i128::MIN, 0.1, 1e300, -0.0, [None, Some(1)]);
    let maps = (BTreeMap::from([(1, "é\n")]), BTreeMap::from([("a", ())]));
    let value = (numbers, maps, Shape::Point, Shape::Circle { radius: 0.1 }, Time::from_secs(1));
    assert_eq!(to_json(&value).unwrap(), serde_json::to_string(&value).unwrap());
    assert_eq!(to_json(&[Some(None::<u8>), None]).unwrap(), r#"[{"$sg.some":null},null]"#);
}

#[test]
fn an_overflow_names_the_state_and_the_key() {
    #[derive(Clone)]
    struct Payment {
        payer: String,
        cents: i64,
    }
    impl Measure for Payment {
        type Number = i64;

        fn measure(&self) -> i64 {
            self.cents
        }
    }
    topology! {
        #[semantics(exactly_once)]
        topology Debts {
            spout payments: Shards<Payment, OpaqueSpout> =
                Shards::new([vec![Payment { payer: "acme".into(), cents: i64::MAX }; 2]]);
            state totals: Opaque<String, Sum<Payment>>;
            payments -> totals by fields(payer);
        }

        #[semantics(exactly_once)]
        topology Unsigned {
            spout payments: Shards<u64, OpaqueSpout> = Shards::new([vec![u64::MAX; 2]]);
            state totals: Opaque<u64, Sum<u64>>;
            payments -> totals by fields(self);
        }
    }
    for seed in seeds(10) {
        let totals = Debts::test().seed(seed).run().unwrap().totals.clone();
        for message in [refusal(totals.get("acme")), refusal(totals.iter().next().unwrap())] {
            assert_says(&message, &["`totals`", "acme", "does not fit `i64`"]);
        }
        let message = refusal(Unsigned::test().seed(seed).run());
        assert_says(&message, &["`totals`", "the key 18446744073709551615", "does not fit"]);
        assert!(!message.contains("`payments`"), "{message}");
    }
}
