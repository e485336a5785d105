use std::{
    process::Command,
    sync::{Arc, mpsc},
    task::Wake,
    thread,
    time::Duration,
};

use super::*;
use crate::{Lines, Stdin, pipe::CAPACITY};

struct Signal(mpsc::Sender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(());
    }
}

struct Piped {
    path: PathBuf,
    cutter: Lines,
    name: String,
    woken: mpsc::Receiver<()>,
    _scratch: Scratch,
}

impl Piped {
    fn new(content: String) -> Self {
        let scratch = Scratch::new();
        let path = scratch.path("fifo");
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        let written = path.clone();
        thread::spawn(move || fs::write(written, content));

        let (signal, woken) = mpsc::channel();
        let waker = Arc::new(Signal(signal)).into();
        let mut cutter = Lines::new([&path]).unwrap();
        let mut opening = opening(Semantics::AtLeastOnce, &Positions::new());
        opening.waker = waker;
        cutter.open(&opening).unwrap();
        let name = cutter.partitions().unwrap().remove(0);
        Self { path, cutter, name, woken, _scratch: scratch }
    }

    /// The next answer that is not `Idle`.
    fn cut(&mut self, from: &Position) -> Cut<Position> {
        loop {
            match self.cutter.cut(&self.name, from).unwrap() {
                Cut::Idle => self.woken.recv_timeout(Duration::from_secs(60)).unwrap(),
                cut => return cut,
            }
        }
    }

    fn read(&self, from: &Position, end: &Position) -> Result<Vec<crate::Line>> {
        let mut out = Vec::new();
        Lines::new([&self.path])?.read(&self.name, from.clone()..end.clone(), &mut out)?;
        Ok(out)
    }
}

#[test]
fn a_pipe_is_bounded_until_it_is_settled() {
    let count = CAPACITY / 1000 * 3 / 2;
    let padding = "x".repeat(990);
    let mut piped = Piped::new((1..=count).map(|nth| format!("{nth:09}{padding}\n")).collect());
    let (mut from, mut seen, mut stalls) = (Position::default(), 0, 0);
    loop {
        match piped.cut(&from) {
            Cut::Until(end) => {
                for line in piped.read(&from, &end).unwrap() {
                    seen += 1;
                    assert_eq!((line.number(), line[..9].parse()), (seen, Ok(seen)));
                }
                assert!(stalls > 0 || end.offset <= CAPACITY as u64);
                from = end;
            }
            Cut::Full => {
                stalls += 1;
                piped.cutter.settled(&piped.name, &from).unwrap();
            }
            _ => break,
        }
    }
    assert_eq!((seen, stalls), (count as u64, 1));
}

#[test]
fn a_position_from_another_process_skips_nothing() {
    let mut earlier = Piped::new("an earlier run\n".into());
    let Cut::Until(mut saved) = earlier.cut(&Position::default()) else { panic!("no line") };
    saved.identity.inode += 1;

    let mut piped = Piped::new("new\n".into());
    piped.cutter.settled(&piped.name, &saved).unwrap();
    let Cut::Until(end) = piped.cut(&saved) else { panic!("no line") };
    assert_eq!(piped.read(&saved, &end).unwrap(), ["new"]);
    assert_eq!(piped.read(&saved, &end).unwrap(), ["new"], "an unsettled range can be replayed");
    assert_eq!(piped.cut(&end), Cut::Exhausted);
    assert_refused(piped.read(&Position::default(), &saved), &["earlier run"]);
}

#[test]
fn stdin_does_not_pass_for_transactional() {
    assert_refused(
        read(|| Lines::new(["-"]).unwrap()),
        &["stdin", "exactly once", "at least once"],
    );
    assert_refused(read(Stdin::new), &["stdin", "exactly once"]);
}
