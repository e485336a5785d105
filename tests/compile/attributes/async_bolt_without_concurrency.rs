#[path = "../parts.rs"]
mod parts;
use parts::*;

#[derive(Default)]
struct Lookup;

impl AsyncBolt for Lookup {
    type In = Word;
    type Out = ();

    async fn execute(&self, _: Word) -> Result<Vec<()>> {
        Ok(Vec::new())
    }
}

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        bolt show: Lookup;

        lines -> split;
        split -> show;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
