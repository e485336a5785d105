//! A TCP relay that counts round trips, and cuts or holds a connection after a chosen byte.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex},
    thread,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Closes both sides.
    Cut,
    /// Keeps the rest until `release`, as if the client had frozen while sending.
    Hold,
}

#[derive(Default)]
struct State {
    /// A fault, and how many more bytes of the clients' may pass before it.
    plan: Option<(Fault, usize)>,
    is_holding: bool,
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
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { return };
                let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
                for ((from, to), is_request) in [((client, server), true), (back, false)] {
                    let relay = relay.clone();
                    thread::spawn(move || relay.copy(from, to, is_request));
                }
            }
        });
        proxy
    }

    fn copy(&self, mut from: TcpStream, mut to: TcpStream, is_request: bool) {
        to.set_nodelay(true).unwrap();
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let (passed, fault) = self.admit(length, is_request);
            if to.write_all(&buffer[..passed]).is_err() || fault == Some(Fault::Cut) {
                break;
            }
            if fault == Some(Fault::Hold) {
                self.set_holding(true);
                self.wait_while(|state| state.is_holding);
                let _ = to.write_all(&buffer[passed..length]);
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Write));
    }

    fn admit(&self, length: usize, is_request: bool) -> (usize, Option<Fault>) {
        let mut state = self.shared.0.lock().unwrap();
        state.round_trips += usize::from(state.awaits_answer && !is_request);
        state.awaits_answer = is_request;
        if is_request {
            state.sent += length;
            match state.plan.take() {
                Some((fault, left)) if left <= length => return (left, Some(fault)),
                plan => state.plan = plan.map(|(fault, left)| (fault, left - length)),
            }
        }
        (length, None)
    }

    fn wait_while(&self, condition: impl FnMut(&mut State) -> bool) {
        drop(self.shared.1.wait_while(self.shared.0.lock().unwrap(), condition).unwrap());
    }

    fn set_holding(&self, is_holding: bool) {
        self.shared.0.lock().unwrap().is_holding = is_holding;
        self.shared.1.notify_all();
    }

    pub fn plan(&self, fault: Fault, after_bytes: usize) {
        self.shared.0.lock().unwrap().plan = Some((fault, after_bytes));
    }

    pub fn wait_for_hold(&self) {
        self.wait_while(|state| !state.is_holding);
    }

    pub fn release(&self) {
        self.set_holding(false);
    }

    /// The bytes that clients sent, and their round trips, during `work`.
    pub fn measure(&self, work: impl FnOnce()) -> (usize, usize) {
        *self.shared.0.lock().unwrap() = State::default();
        work();
        let state = self.shared.0.lock().unwrap();
        (state.sent, state.round_trips)
    }
}
