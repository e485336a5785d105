//! A terminal with a right margin. indicatif pads its line to the full width, so the `^C` that the
//! terminal echoes would start a new line, and the old one would stay on the screen.

use std::io::Result;

use console::Term;
use indicatif::{ProgressDrawTarget, TermLike};

/// Room for the echo of two Ctrl-Cs, and the cursor.
const MARGIN: u16 = 5;

#[derive(Debug)]
struct Narrowed(Term);

pub(super) fn stderr() -> ProgressDrawTarget {
    match ProgressDrawTarget::stderr() {
        dumb if dumb.is_hidden() => dumb,
        _ => ProgressDrawTarget::term_like(Box::new(Narrowed(Term::buffered_stderr()))),
    }
}

macro_rules! delegate {
    ($($method:ident($($argument:ident: $type:ty)?);)*) => {$(
        fn $method(&self $(, $argument: $type)?) -> Result<()> {
            self.0.$method($($argument)?)
        }
    )*};
}

impl TermLike for Narrowed {
    fn width(&self) -> u16 {
        self.0.size().1.saturating_sub(MARGIN).max(1)
    }

    delegate! {
        move_cursor_up(lines: usize);
        move_cursor_down(lines: usize);
        move_cursor_right(columns: usize);
        move_cursor_left(columns: usize);
        write_line(line: &str);
        write_str(text: &str);
        clear_line();
        flush();
    }
}
