//! No name of the user's clashes with generated code.

/// Shadows much of the standard prelude, and imports nothing.
#[allow(dead_code, non_camel_case_types)]
mod shadowed {
    struct Result;
    struct Option;
    struct Ok;
    struct Some;
    struct None;
    struct Default;
    struct Clone;
    struct Send;
    struct Sized;
    struct Box;
    struct usize;
    mod core {}
    mod std {}

    // The names of generated traits and their parameters.
    type T = super::super::Numbers;
    type Other = stormglass::Filter<u32>;
    type Bolt = stormglass::Opaque<u32, stormglass::Count>;

    stormglass::topology! {
        #[semantics(exactly_once)]
        pub topology Awkward(args: u32) {
            spout args: T = T::below(*args);
            #[parallelism(*args)]
            bolt task: Other = Other::new(move |_| task.count > task.index);
            state r#type: Bolt;
            state main: Bolt;

            args -> task by all;
            task -> r#type by fields(self);
            task -> main by fields(self);
        }

        /// A second one in the same call.
        #[semantics(at_most_once)]
        pub(super) topology Second(task: u32) {
            spout run: T = T::below(*task);
            state state: Bolt;

            run -> state by fields(self);
        }
    }
}

#[test]
fn shadowed_names_and_keywords_are_no_trouble() -> stormglass::Result<()> {
    let done = shadowed::Awkward::test(2).run()?;
    assert_eq!((done.r#type.get(1)?, done.main.get(2)?), (Some(2), None));
    assert_eq!(shadowed::Second::test(3).run()?.state.get(2)?, Some(1));
    Ok(())
}

/// The names, types and expressions come from the caller, and the rest from the macro.
macro_rules! counter {
    ($name:ident($args:ident), $state:ident: $kind:ty, $spout:expr, $tasks:literal) => {
        stormglass::topology! {
            #[semantics(at_least_once)]
            topology $name($args: u32) {
                spout numbers: super::Numbers = $spout;
                #[parallelism($tasks)]
                state $state: $kind;

                numbers -> $state by fields(self);
            }
        }
    };
}

counter!(
    Made(limit),
    seen: stormglass::Opaque<u32, stormglass::Count>,
    super::Numbers::below(*limit + u32::try_from(task.index)?),
    2
);

#[test]
fn a_topology_comes_from_a_macro() -> stormglass::Result<()> {
    assert_eq!(Made::test(3).workers(1).run()?.seen.iter().count(), 3);
    Ok(())
}
