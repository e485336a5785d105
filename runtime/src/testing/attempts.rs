//! The coordinator, stepped by hand.

use std::time::Duration;

use stormglass_core::internal::{
    coordinator::Coordinator,
    protocol::{Job, Message, Step, ToCoordinator, Unit},
    status::Status,
};

use crate::{Cause, prelude::*};

topology! {
    #[semantics(exactly_once)]
    topology Idle {
        spout input: Channel<u64> = channel(1).1;
        input -> _;
    }
}

/// The attempts that start within a minute of `message`.
fn starts(coordinator: &mut Coordinator, now: &mut Time, message: Message) -> Vec<u64> {
    coordinator.receive(message);
    let mut attempts = Vec::new();
    for _ in 0..60 {
        let mut mail = Vec::new();
        *now = *now + Duration::from_secs(1);
        assert_ne!(coordinator.step(*now, &mut mail), Step::Done);
        attempts.extend(mail.iter().filter_map(|(unit, message)| match message {
            Message::Start(start) if *unit == 0 => Some(start.attempt),
            _ => None,
        }));
    }
    attempts
}

#[test]
fn a_late_failure_of_an_old_attempt_does_not_cancel_the_current_one() {
    let plan = Idle::test().topology.plan;
    let job = Job::new(plan.clone(), Options::new().workers(1).choices(false)).unwrap();
    let ledger = Options::new().open_ledger(plan).unwrap();
    let status = Status::new(job, || Duration::ZERO);
    let coordinator = &mut Coordinator::new(ledger, status);
    let failed = |attempt| {
        let failure = Failure::new("input", Cause::Error, Error::new("late"));
        Message::Coordinator { from: 0, attempt, body: ToCoordinator::Failed(1, failure) }
    };
    let now = &mut Time::from_secs(0);
    assert_eq!(starts(coordinator, now, Message::Wake), [1]);
    assert_eq!(starts(coordinator, now, failed(1)), [2]);
    assert!(starts(coordinator, now, failed(1)).is_empty());
    assert_eq!(starts(coordinator, now, failed(2)), [3]);
}
