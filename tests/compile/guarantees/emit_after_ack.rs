#[path = "../parts.rs"]
mod parts;
use parts::*;

struct Buffer;

impl Bolt for Buffer {
    type In = Word;
    type Out = Word;

    fn execute(&mut self, word: Word, out: &mut impl Emit<Word>) -> Result<()> {
        let held = out.hold();
        held.ack();
        out.emit_anchored([&held], word);
        Ok(())
    }
}

fn main() {}
