//! The nine groupings, and the forms of a key.

use stormglass::prelude::*;

use super::{Numbers, Out, published};

/// Pairs each number with the task that got it.
type Where = Map<u32, (u32, usize)>;

fn by_parity(number: &impl ToString, tasks: usize) -> usize {
    number.to_string().parse::<usize>().unwrap() % 2 * (tasks - 1)
}

/// A topology in which `grouping` deals six numbers to three tasks.
macro_rules! dealt {
    ($($grouping:tt)*) => {{
        topology! {
            #[semantics(at_least_once)]
            topology Dealt {
                spout numbers: Numbers;
                #[parallelism(3)]
                #[allow(idle_tasks)]
                bolt tasks: Where = Map::new(move |number| (number, task.index));
                sink out: Out<(u32, usize)>;

                numbers -> tasks $($grouping)*;
                tasks -> out;
            }
        }
        published::<(u32, usize)>(Dealt::test(), "out")
    }};
}

#[test]
fn most_groupings_deliver_each_tuple_once() {
    for dealt in [
        dealt!(),
        dealt!(by none),
        dealt!(by shuffle),
        dealt!(by local_or_shuffle),
        dealt!(by fields(self)),
        dealt!(by partial_key(self)),
    ] {
        assert!(dealt.into_iter().map(|(number, _)| number).eq(0..6));
    }
}

#[test]
fn all_global_and_custom_pick_their_tasks() {
    assert_eq!(dealt!(by all)[..4], [(0, 0), (0, 1), (0, 2), (1, 0)]);
    assert_eq!(dealt!(by global)[..3], [(0, 0), (1, 0), (2, 0)]);
    assert_eq!(dealt!(by custom(by_parity))[..3], [(0, 0), (1, 2), (2, 0)]);
    let inferred = dealt!(by custom(|number, tasks| number.count_ones() as usize % tasks));
    assert_eq!(inferred[..4], [(0, 0), (1, 1), (2, 1), (3, 2)]);
}

#[test]
fn a_custom_closure_may_name_its_types_or_leave_them_to_inference() {
    for dealt in [
        dealt!(by custom(|number: &u32, tasks| tasks.min(*number as usize % tasks))),
        dealt!(by custom(|number, tasks: usize| *number as usize % tasks)),
        dealt!(by custom(|number, _| (number % 3).try_into().unwrap())),
    ] {
        assert_eq!(dealt[..4], [(0, 0), (1, 1), (2, 2), (3, 0)]);
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Addressed(offset: usize) {
        spout numbers: Numbers = Numbers::below(2);
        bolt address: Map<u32, Direct<u32>> = Map::new(|n| Direct::to(2 - n as usize, n));
        #[parallelism(3)]
        bolt tasks: Where = Map::new(move |number| (number, task.index));
        sink out: Out<(u32, usize)>;
        sink unseen: Out<u32>;

        numbers -> address by custom(move |_, tasks| *offset % tasks);
        numbers -> unseen by custom(|_, tasks| *offset % tasks);
        address -> tasks by direct;
        tasks -> out;
    }
}

#[test]
fn direct_unwraps_its_tuple_and_custom_sees_the_arguments() {
    assert_eq!(published::<(u32, usize)>(Addressed::test(1), "out"), [(0, 2), (1, 1)]);
}

#[derive(Clone)]
struct Visit {
    user: User,
    page: (CompactString, f64),
    r#type: &'static str,
}

#[derive(Clone)]
struct User {
    id: u32,
}

fn visit(number: u32) -> Visit {
    Visit { user: User { id: number % 2 }, page: ("home".into(), 0.5), r#type: "get" }
}

topology! {
    #[semantics(exactly_once)]
    topology Keys {
        spout numbers: Numbers;
        bolt visits: Map<u32, Visit> = Map::new(visit);
        state nested: Transactional<u32, Count>;
        state several: Transactional<(u32, String, CompactString), Count>;
        state split: Opaque<String, Count>;
        state total: Transactional<(), Count>;

        numbers -> visits;
        visits -> nested by fields(user.id);
        visits -> several by fields(user.id, page.0, r#type);
        visits -> split by partial_key(page.0);
        visits -> total by global;
    }
}

#[test]
fn a_key_is_any_fields_of_the_right_shape() -> Result<()> {
    let done = Keys::test().workers(2).run()?;
    assert_eq!(done.nested.get(1)?, Some(3));
    assert_eq!(done.several.get((0, "home", "get"))?, Some(3));
    assert_eq!(done.split.get("home")?, Some(6));
    assert_eq!(done.total.get(())?, Some(6));
    Ok(())
}
