#[path = "../parts.rs"]
mod parts;
use parts::*;

#[derive(serde::Serialize, serde::Deserialize)]
enum Change {
    Ban(String),
}

#[derive(Default)]
struct Banned;

impl Broadcast for Banned {
    type In = Word;
    type Value = ();
    type Out = ();
    type Change = Change;
    type Shared = Vec<String>;

    fn change(banned: &mut Vec<String>, Change::Ban(word): Change) {
        banned.push(word);
    }

    fn update(&mut self, _: Word, _: &Vec<String>, _: &mut Slot<()>, _: &mut impl Emit<()>) -> Result<()> {
        Ok(())
    }
}

topology! {
    #[semantics(at_least_once)]
    topology Job(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?;
        spout bans: Channel<String> = channel(1).1;
        bolt split: Split;
        state banned: Opaque<String, Banned>;

        lines -> split -> banned by fields(word);
        bans -> banned.Ban by fields(self);
    }
}

fn main() -> std::process::ExitCode {
    Job::main(|_| Ok(()))
}
