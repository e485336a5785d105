#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once | exactly_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split(line: String) -> String {
            emit!(line);
        }
        state counts: Opaque<String, Count>;

        lines -> split -> counts by fields(self);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
