#[path = "../parts.rs"]
mod parts;
use parts::*;

struct First(u64);

#[derive(Default)]
struct Distinct;

impl Keyed for Distinct {
    type In = u64;
    type Value = ();
    type Out = First;

    fn update(&mut self, id: u64, _: &mut Slot<()>, out: &mut impl Emit<First>) -> Result<()> {
        Ok(out.emit(First(id)))
    }
}

topology! {
    #[semantics(at_least_once)]
    topology Job(ids: Channel<u64>) {
        spout ids: Channel<u64> = Channel::clone(&ids);
        state distinct: Opaque<u64, Distinct>;
        bolt show: Map<First, ()> = Map::new(|first: First| println!("{}", first.0));

        ids -> distinct by fields(self);
        distinct -> show;
    }
}

fn main() {}
