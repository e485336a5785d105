#[path = "../parts.rs"]
mod parts;
use parts::*;

macro_rules! count_by {
    ($name:ident, $field:ident) => {
        topology! {
            #[semantics(at_least_once)]
            topology $name {
                spout lines: Stdin;
                bolt split: Split;
                state counts: Opaque<String, Count>;

                lines -> split;
                split -> counts by fields($field);
            }
        }
    };
}

count_by!(Words, word);
count_by!(Lengths, length);

fn main() -> std::process::ExitCode {
    Lengths::main(|_| Ok(()))
}
