#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        #[event_time(time, lag = "5s")]
        bolt split: Split;
        #[window(day, zone = "Europe/Berln")]
        state counts: Opaque<String, Count>;

        lines -> split;
        split -> counts by fields(word);
        counts -> _;
        counts.Late -> _;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
