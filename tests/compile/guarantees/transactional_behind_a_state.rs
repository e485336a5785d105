#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(exactly_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        state latest: Opaque<String, Latest>;
        state counts: Transactional<(), Count>;

        lines -> split;
        split -> latest by fields(word);
        latest -> counts by global;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
