//! An ordered set of timers. A sliding window sets its next timer as it fires, and so in order. Such timers
//! stand in a line, which spares them the tree.

use std::{
    collections::{BTreeSet, VecDeque},
    iter,
};

use crate::api::{SortKey, Time};

pub type Timer = (Time, SortKey);

/// No timer is in both.
#[derive(Default)]
pub struct Agenda {
    tree: BTreeSet<Timer>,
    line: VecDeque<Timer>,
}

impl Agenda {
    pub fn len(&self) -> usize {
        self.tree.len() + self.line.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Timer> {
        let (mut tree, mut line) = (self.tree.iter().peekable(), self.line.iter().peekable());
        iter::from_fn(move || {
            line.next_if(|next| tree.peek().is_none_or(|other| next < other))
                .or_else(|| tree.next())
        })
    }

    fn is_in_line(&self, timer: &Timer) -> bool {
        self.line.back().is_some_and(|last| timer <= last) && self.line.binary_search(timer).is_ok()
    }

    /// Adds a timer that is new, and likely to follow the last that was added so.
    pub fn follow_up(&mut self, timer: Timer) {
        while let Some(later) = self.line.pop_back_if(|last| *last > timer) {
            self.tree.insert(later);
        }
        self.line.push_back(timer);
    }

    pub fn pop_first(&mut self) -> Option<Timer> {
        let is_first = |next: &mut Timer| self.tree.first().is_none_or(|other| *next < *other);
        self.line.pop_front_if(is_first).or_else(|| self.tree.pop_first())
    }

    pub fn take(&mut self, timer: &Timer) -> Option<Timer> {
        self.tree
            .take(timer)
            .or_else(|| self.is_in_line(timer).then(|| self.as_tree().take(timer))?)
    }

    /// Each timer leaves the line once at most, so this costs no more than the tree would have.
    pub fn as_tree(&mut self) -> &mut BTreeSet<Timer> {
        self.tree.extend(self.line.drain(..));
        &mut self.tree
    }
}

impl Extend<Timer> for Agenda {
    fn extend<I: IntoIterator<Item = Timer>>(&mut self, timers: I) {
        for timer in timers {
            if !self.is_in_line(&timer) {
                self.tree.insert(timer);
            }
        }
    }
}

#[test]
fn it_behaves_as_a_set() {
    let (mut rng, mut agenda, mut model) =
        (fastrand::Rng::with_seed(1), Agenda::default(), BTreeSet::new());
    for _ in 0..20_000 {
        let timer = (Time::from_secs(rng.i64(0..8)), SortKey::from_slice(&[rng.u8(..4)]));
        match rng.u8(..6) {
            0 => assert_eq!(agenda.pop_first(), model.pop_first()),
            1 => assert_eq!(agenda.take(&timer), model.take(&timer)),
            2 => {
                model.insert(timer.clone());
                agenda.extend([timer]);
            }
            _ if model.insert(timer.clone()) => agenda.follow_up(timer),
            _ => {}
        }
        assert!(agenda.iter().eq(&model) && agenda.len() == model.len());
    }
}
