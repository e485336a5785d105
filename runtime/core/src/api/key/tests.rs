use super::*;

fn placed<K: Key + ?Sized>(key: &K) -> (u64, usize) {
    let hash = Router::default().hash::<K::Shape>(key.view());
    (hash, task_of(hash, 7))
}

// The values come from the reference XXH3 library, on the bytes that the manual specifies.
#[test]
fn the_hash_is_pinned() {
    assert_eq!(placed(""), (0xc77b_3abb_6f87_acd9, 5));
    assert_eq!(placed("the"), (0x99da_fb73_24ff_b778, 3));
    assert_eq!(placed("größe"), (0x52ed_4f30_ddbb_28d4, 3));
    assert_eq!(placed(&42u64), (0xd5a6_f8c8_38df_27c8, 3));
    assert_eq!(placed(&-1i32), (0xcd6b_1c92_0d3f_662c, 2));
    assert_eq!(placed(&("ann", 7u8)), (0x1595_a0ab_db85_89b1, 4));
    assert_eq!(placed(&Some(true)), (0x070d_80d6_a768_65f3, 2));
    assert_eq!(placed(&()), (0x2d06_8005_38d3_94c2, 2));
}

#[test]
fn all_text_types_are_one_key() {
    assert_eq!(placed("word"), placed(&String::from("word")));
    assert_eq!(placed("word"), placed(&CompactString::from("word")));
}

#[test]
fn the_parts_of_a_tuple_do_not_run_together() {
    assert_ne!(placed(&("ab", "c")).0, placed(&("a", "bc")).0);
}

#[test]
fn keys_come_back_from_their_stored_text() {
    for text in ["", "plain", "\"quoted\"", "tab\there"] {
        assert_eq!(to_text::<String>(&text.into()).unwrap(), text);
        assert_eq!(from_text::<String>(text).unwrap(), text);
    }
    let pair = (CompactString::from("ann"), Some([7u8]));
    let text = to_text::<(String, Option<u8>)>(&pair).unwrap();
    assert_eq!(from_text::<(String, Option<u8>)>(&text).unwrap(), pair);
    assert!(from_text::<u8>("300").unwrap_err().to_string().contains("no u8"));
}

#[test]
fn sort_keys_are_ordered_as_their_keys_and_give_them_back() {
    use std::net::IpAddr;
    type Mixed = (String, Option<i16>, Vec<u8>, IpAddr, crate::Time, (char, bool));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut draw = || -> <Mixed as Shape>::Owned {
        let mut bytes =
            |all: [u8; 3]| Vec::from_iter((0..rng.usize(..3)).map(|_| all[rng.usize(..3)]));
        let (text, bytes) = (bytes([0, 1, b'a']), bytes([0, 1, 255]));
        let address = ["10.0.0.1", "::ffff:10.0.0.1", "::1"][rng.usize(..3)].parse().unwrap();
        let (number, time) = (rng.bool().then(|| [rng.i16(-1..2)]), rng.i64(-1..2));
        let (text, time) = (CompactString::from_utf8(text).unwrap(), crate::Time::from_secs(time));
        (text, number, bytes, address, time, (['a', 'é', '🌩'][rng.usize(..3)], rng.bool()))
    };
    let mut keys = Vec::from_iter((0..5000).map(|_| draw()));
    let mut sorted = Vec::from_iter(keys.iter().map(|key| {
        let mut bytes = SortKey::new();
        Mixed::write_sorted(Mixed::lend(key), &mut bytes);
        bytes
    }));
    keys.sort();
    sorted.sort();
    assert_eq!(Vec::from_iter(sorted.iter().map(|key| from_sort_key::<Mixed>(key))), keys);
}
