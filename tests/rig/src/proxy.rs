//! A TCP relay that counts round trips, and cuts or holds a connection at a chosen byte.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex, MutexGuard},
    thread,
};

use crate::PATIENCE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Closes both sides.
    Cut,
    /// Keeps the rest until `release`, as if the client had frozen while sending.
    Hold,
    /// Drops the rest, and leaves the client waiting.
    Swallow,
}

type IsMark = Box<dyn Fn(&[u8]) -> bool + Send>;

struct Plan {
    fault: Fault,
    is_mark: IsMark,
    /// How many more marked requests must come before `bytes` counts down.
    marks: usize,
    bytes: usize,
}

#[derive(Default)]
struct State {
    plan: Option<Plan>,
    is_holding: bool,
    is_down: bool,
    refusals: usize,
    sent: usize,
    round_trips: usize,
    awaits_answer: bool,
}

#[derive(Clone)]
pub struct Proxy {
    pub port: u16,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Proxy {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let relay = proxy.clone();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| relay.serve(client, server_port));
        });
        proxy
    }

    fn serve(&self, client: TcpStream, server_port: u16) {
        let is_up = !self.state().is_down;
        let Some(Ok(server)) = is_up.then(|| TcpStream::connect(("127.0.0.1", server_port))) else {
            self.state().refusals += 1;
            return;
        };
        let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
        for ((from, to), is_request) in [((client, server), true), (back, false)] {
            let relay = self.clone();
            thread::spawn(move || relay.copy(from, to, is_request));
        }
    }

    fn copy(&self, mut from: TcpStream, mut to: TcpStream, is_request: bool) {
        let _ = to.set_nodelay(true);
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let (passed, fault) = self.admit(&buffer[..length], is_request);
            let sent = to.write_all(&buffer[..passed]);
            match fault {
                None if sent.is_ok() => {}
                None | Some(Fault::Cut) => break,
                Some(Fault::Hold) => {
                    self.set_holding(true);
                    self.wait_while(|state| state.is_holding);
                    let _ = to.write_all(&buffer[passed..length]);
                }
                Some(Fault::Swallow) => {
                    self.set_holding(true);
                    let _ = io::copy(&mut from, &mut io::sink());
                }
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Write));
    }

    /// How much of `piece` passes, and what happens then.
    fn admit(&self, piece: &[u8], is_request: bool) -> (usize, Option<Fault>) {
        let mut state = self.state();
        if state.is_down {
            return (0, Some(Fault::Cut));
        }
        state.round_trips += usize::from(state.awaits_answer && !is_request);
        state.awaits_answer = is_request;
        state.sent += if is_request { piece.len() } else { 0 };
        if let Some(mut plan) = state.plan.take_if(|_| is_request) {
            plan.marks -= usize::from(plan.marks > 0 && (plan.is_mark)(piece));
            match plan.marks {
                0 if plan.bytes <= piece.len() => return (plan.bytes, Some(plan.fault)),
                0 => plan.bytes -= piece.len(),
                _ => {}
            }
            state.plan = Some(plan);
        }
        (piece.len(), None)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    fn wait_while(&self, condition: impl FnMut(&mut State) -> bool) {
        let (state, wait) =
            self.shared.1.wait_timeout_while(self.state(), PATIENCE, condition).unwrap();
        drop(state);
        assert!(!wait.timed_out(), "the relay gave up waiting");
    }

    fn set_holding(&self, is_holding: bool) {
        self.state().is_holding = is_holding;
        self.shared.1.notify_all();
    }

    /// Strikes once the clients have sent this many more bytes.
    pub fn plan(&self, fault: Fault, after_bytes: usize) {
        self.plan_at(fault, 0, |_| false, after_bytes);
    }

    /// Strikes `bytes` after the start of the `nth` request that `is_mark` picks, counted from 1.
    pub fn plan_at(
        &self,
        fault: Fault,
        nth: usize,
        is_mark: impl Fn(&[u8]) -> bool + Send + 'static,
        bytes: usize,
    ) {
        self.state().plan = Some(Plan { fault, is_mark: Box::new(is_mark), marks: nth, bytes });
    }

    pub fn has_struck(&self) -> bool {
        self.state().plan.is_none()
    }

    pub fn wait_for_hold(&self) {
        self.wait_while(|state| !state.is_holding);
    }

    pub fn release(&self) {
        self.set_holding(false);
    }

    /// While it is down, it closes every connection that is made or used.
    pub fn set_down(&self, is_down: bool) {
        self.state().is_down = is_down;
    }

    /// How many connections came while it or the server was down.
    pub fn refusals(&self) -> usize {
        self.state().refusals
    }

    /// The bytes that clients sent, and their round trips, during `work`. An answer that starts
    /// before its long request has ended counts more than once.
    pub fn measure(&self, work: impl FnOnce()) -> (usize, usize) {
        *self.state() = State::default();
        work();
        let state = self.state();
        (state.sent, state.round_trips)
    }
}
