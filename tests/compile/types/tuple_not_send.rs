#[path = "../parts.rs"]
mod parts;
use parts::*;

use std::rc::Rc;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt share: Share;
        bolt short: Filter<Rc<Word>> = Filter::new(|word: &Rc<Word>| word.length < 4);
        bolt plain: Map<Rc<Word>, ()> = Map::new(drop);

        lines -> share;
        share -> short;
        short -> plain;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
