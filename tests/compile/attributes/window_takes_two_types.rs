#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        #[window("1m", clock)]
        state counts: Opaque<(), Count>;

        lines -> split;
        split -> counts by global;
        lines -> counts by global;
        counts -> _;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
