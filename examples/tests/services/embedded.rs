//! A topology inside an async program, with all three kinds of state.

use stormglass::prelude::*;
use stormglass_rig::{STORES, on_each};
use stormglass_tests::values::assert_values_come_back;
use tokio::runtime::Builder;

topology! {
    #[semantics(at_least_once)]
    topology Kinds(input: Channel<u32>) {
        spout numbers: Channel<u32> = Channel::clone(&input);
        state transactional: Transactional<u32, Count>;
        state opaque: Opaque<u32, Count>;
        state plain: NonTransactional<u32, Count>;

        numbers -> transactional by fields(self);
        numbers -> opaque by fields(self);
        numbers -> plain by fields(self);
    }
}

/// Counts each of 100 numbers twice more. The cache is too small for them, so the store is read.
async fn count_again(url: &str, workers: usize, before: u64) -> Result<()> {
    let (feeder, input) = channel(1000);
    let running = Kinds::start(input, Options::new().state(url).workers(workers).cache(8))?;
    for count in [before + 1, before + 2] {
        (0..100).try_for_each(|number| feeder.send(number))?;
        feeder.flush_async().await?;
        let counts = [running.transactional.get(7)?, running.opaque.get(7)?, running.plain.get(7)?];
        assert_eq!(counts, [Some(count); 3]);
        assert_eq!(running.plain.get_async(100).await?, None);
    }
    let done = running.stop_async().await?;
    let all = done.transactional.iter().chain(done.opaque.iter()).chain(done.plain.iter());
    let counts = all.map(|entry| Ok(entry?.1)).collect::<Result<Vec<_>>>()?;
    assert_eq!(counts, [before + 2; 300]);
    Ok(())
}

#[test]
fn each_kind_resumes_and_is_read_from_inside_a_tokio_runtime() {
    on_each(&STORES, |server| {
        let runtimes = [Builder::new_current_thread(), Builder::new_multi_thread()];
        for (mut runtime, (workers, before)) in runtimes.into_iter().zip([(2, 0), (3, 2)]) {
            runtime.build().unwrap().block_on(count_again(&server.url(), workers, before)).unwrap();
        }
    });
}

#[test]
fn any_value_comes_back() {
    on_each(&STORES, |server| {
        assert_values_come_back(&(0..1000), || Options::new().state(server.url()))
    });
}
