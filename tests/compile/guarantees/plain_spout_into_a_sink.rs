#[path = "../parts.rs"]
mod parts;
use parts::*;

topology! {
    #[semantics(exactly_once)]
    topology Job(args: Args) {
        spout socket: Socket;
        sink out: LineSink<Line> = LineSink::stderr();

        socket -> out;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
