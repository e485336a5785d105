//! The unit that writes each commit, so that the coordinator can go on with later rounds.

use std::{mem, sync::Arc};

use crate::api::Time;
use crate::engine::ledger::SharedLedger;
use crate::engine::protocol::{Mail, Message, Step, Unit};
use crate::engine::status::Status;

pub struct Scribe {
    ledger: SharedLedger,
    status: Arc<Status>,
    is_asked: bool,
    is_halted: bool,
}

impl Scribe {
    pub fn new(ledger: SharedLedger, status: Arc<Status>) -> Self {
        Self { ledger, status, is_asked: false, is_halted: false }
    }
}

impl Unit for Scribe {
    fn receive(&mut self, message: Message) {
        self.is_asked |= matches!(message, Message::Write);
        self.is_halted |= matches!(message, Message::Halt);
    }

    fn step(&mut self, _: Time, mail: &mut Mail) -> Step {
        if self.is_halted {
            return Step::Done;
        }
        if mem::take(&mut self.is_asked) {
            let began = self.status.elapsed();
            let took =
                self.ledger.lock().write().map(|()| self.status.elapsed().saturating_sub(began));
            mail.push((self.status.job.layout.coordinator, Message::Written(took)));
        }
        Step::Idle(Time::MAX)
    }
}
