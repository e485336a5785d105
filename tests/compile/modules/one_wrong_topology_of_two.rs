#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Sound {
        spout lines: Stdin;
        state total: Opaque<(), Count>;

        lines -> total by global;
    }

    #[semantics(at_least_once)]
    topology Wrong {
        spout lines: Stdin;
        state total: Opaque<(), Count>;

        lines -> totl by global;
    }
}

fn total(states: &WrongStates) -> Result<Option<u64>> {
    states.total.get(())
}

fn main() -> Result<()> {
    Sound::run(Options::new())?.total.get(())?;
    let running = Wrong::start(Options::new())?;
    total(&running)?;
    Wrong::test().feed("lines", ["a"]).check(0..10)
}
