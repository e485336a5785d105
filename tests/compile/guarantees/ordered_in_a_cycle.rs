#[path = "../parts.rs"]
mod parts;
use parts::*;

#[derive(Default)]
struct First;

impl Keyed for First {
    type In = Word;
    type Value = ();
    type Out = Word;

    fn update(&mut self, _: Word, _: &mut Slot<()>, _: &mut impl Emit<Word>) -> Result<()> {
        Ok(())
    }
}

topology! {
    #[semantics(at_most_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        #[event_time(time, lag = "5s")]
        bolt split: Split;
        state first: Opaque<String, First>;

        lines -> split;
        split -> first by fields(word);
        #[feedback]
        first -> first by fields(word);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
