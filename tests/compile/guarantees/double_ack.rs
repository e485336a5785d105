#[path = "../parts.rs"]
mod parts;
use parts::*;

struct Buffer;

impl Bolt for Buffer {
    type In = Word;
    type Out = Word;

    fn execute(&mut self, _: Word, out: &mut impl Emit<Word>) -> Result<()> {
        let held = out.hold();
        held.ack();
        held.ack();
        Ok(())
    }
}

fn main() {}
