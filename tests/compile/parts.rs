//! Sound nodes for the cases to make their mistakes with.
#![allow(dead_code)]

pub use stormglass::prelude::*;

#[derive(clap::Args)]
pub struct Args {
    pub files: Vec<std::path::PathBuf>,
    #[arg(long)]
    pub seconds: u64,
}

pub struct Word {
    pub word: CompactString,
    pub length: u32,
    pub weight: f64,
    pub time: Time,
}

/// Makes a type a bolt. The cases never run, so it drops its input.
macro_rules! bolt {
    ($name:ident: $input:ty => $output:ty) => {
        impl Bolt for $name {
            type In = $input;
            type Out = $output;

            fn execute(&mut self, _: $input, _: &mut impl Emit<$output>) -> Result<()> {
                Ok(())
            }
        }
    };
}

pub enum Parsed {
    Good(Word),
    Bad(String),
}

#[derive(Default)]
pub struct Split;
bolt!(Split: Line => Word);

#[derive(Default)]
pub struct Stem;
bolt!(Stem: Word => Word);

#[derive(Default)]
pub struct Show;
bolt!(Show: Word => ());

#[derive(Default)]
pub struct Log;
bolt!(Log: String => ());

#[derive(Default)]
pub struct Parse;
bolt!(Parse: Line => Parsed);

#[derive(Default)]
pub struct Merge;
bolt!(Merge: Parsed => ());

#[derive(Default)]
pub struct Address;
bolt!(Address: Line => Direct<Word>);

#[derive(Default)]
pub struct Share;
bolt!(Share: Line => std::rc::Rc<Word>);

/// Keyed logic.
#[derive(Default)]
pub struct Latest;

impl Keyed for Latest {
    type In = Word;
    type Value = Time;
    type Out = ();

    fn update(
        &mut self,
        word: Word,
        slot: &mut Slot<'_, Time>,
        _: &mut impl Emit<()>,
    ) -> Result<()> {
        slot.set(word.time);
        Ok(())
    }
}

/// A plain spout.
#[derive(Default)]
pub struct Socket;

impl Spout for Socket {
    type Out = Line;
    type Id = u64;

    fn next(&mut self, _: &mut SpoutOutput<u64, Line>) -> Result<Next> {
        Ok(Next::Idle)
    }
}
