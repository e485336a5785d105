#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        spout bans: Channel<String> = channel(1).1;
        bolt split: Split;
        state counts: Opaque<String, Count>;

        lines -> split -> counts by fields(word);
        bans -> counts by all;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
