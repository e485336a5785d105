#[path = "../parts.rs"]
mod parts;
use parts::*;

struct Local(std::rc::Rc<Args>);

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Local) {
        spout lines: Lines = Lines::new(&args.0.files)?;
        bolt split: Split;
        state counts: Opaque<String, Count>;

        lines -> split;
        split -> counts by fields(word);
    }
}

fn main() -> std::process::ExitCode {
    let args = Local(stormglass::args::<Args>().unwrap().into());
    Job::run(args, Options::new()).unwrap();
    std::process::ExitCode::SUCCESS
}
