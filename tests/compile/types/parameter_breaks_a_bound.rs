#[path = "../parts.rs"]
mod parts;
use parts::*;

struct Print<T: std::fmt::Display>(Option<T>);

impl<T: std::fmt::Display + 'static> Bolt for Print<T> {
    type In = T;
    type Out = ();

    fn execute(&mut self, tuple: T, _: &mut impl Emit<()>) -> Result<()> {
        Ok(println!("{tuple}"))
    }
}

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        bolt split: Split;
        bolt show: Print<Word>;

        lines -> split;
        split -> show;
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
