//! At least once: makes what a state emits durable.
//!
//! A state remembers its input, so a replay of that need not emit the same again. The state therefore
//! owns what it emits: it keeps each tuple, in the store too, and sends it again until it is acked.
//! The input's tree stays open meanwhile, and takes the blame if the tuple is given up.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
};

use serde_json::value::RawValue;
use smallvec::SmallVec;

use crate::acker::{Acker, Event, History, Tree};
use crate::api::{Anchor, Entry, Error, KeyCodec, Record, Result, Root, Stamp, Time, rethrow};
use crate::engine::operators::roots::Roots;
use crate::engine::protocol::{Committed, Mode, Round};
use crate::engine::task::{Building, Context, Flush, Outlet};

/// The tuples that share a root, and a record.
const GROUP: usize = 1024;

/// Stores the tuples that a state emits. One that `encode` leaves out needs no keeping.
pub struct EmitCodec<T> {
    pub encode: fn(&T) -> Result<Option<String>>,
    pub decode: fn(&str) -> Result<T>,
}

impl<T> Clone for EmitCodec<T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

/// A state's outlet. Without a codec, tuples pass as they are.
pub struct Durable<O, T> {
    pub outlet: O,
    pub codec: Option<EmitCodec<T>>,
    pub emits: Emits,
}

impl<O: Flush, T: 'static> Flush for Durable<O, T> {
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.emits.end_group(cx);
        self.outlet.flush(barrier, cx);
    }
}

impl<O: Outlet<T>, T: 'static> Outlet<T> for Durable<O, T> {
    #[inline]
    fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context) {
        if !M::TRACKED {
            if M::TIMED
                && let Some(codec) = &self.codec
            {
                cx.trace(|| Some(format!("emits {}", (codec.encode)(&tuple).ok()??)));
            }
            return self.outlet.send::<M>(tuple, cx);
        }
        let json = self.codec.as_ref().and_then(|codec| (codec.encode)(&tuple).transpose());
        let anchor = json.map(|json| self.emits.add(json.unwrap_or_else(|it| rethrow(it)), cx));
        let inputs = anchor.map(|anchor| cx.anchors.replace([anchor]));
        cx.send_guarded(|cx| self.outlet.send::<M>(tuple, cx));
        inputs.into_iter().for_each(|inputs| cx.anchors.restore(inputs));
    }
}

pub struct Emitted {
    pub time: Time,
    pub json: String,
    inputs: SmallVec<[Anchor; 1]>,
    /// Whether a newer value of its key has been told, so that it is neither replayed nor stored.
    is_outdated: bool,
}

#[derive(Default)]
struct Group {
    tuples: Vec<Emitted>,
    /// An id in the tree of each input.
    claims: Vec<(Root, u64)>,
    /// Its key in the store, if it is there.
    stored: Option<String>,
    born: u64,
    has_given_up: bool,
}

/// A group, and the tuples of it that are under way: all, if there is no list.
pub type Sending = (u64, Option<Vec<u32>>);

pub struct Emits {
    pub roots: Roots<Sending, Sending>,
    groups: BTreeMap<u64, Group>,
    last_group: u64,
    /// For a state with `Changed`: by key, the group and the place of its last value.
    newest: Option<HashMap<String, (u64, usize)>>,
    /// The root of the group that takes more tuples, and its guard.
    open: Option<(Root, u64)>,
    /// Whether every spout upstream has an edge for dead letters.
    may_give_up: bool,
    deleted: Vec<String>,
    /// Records that stay until a dead letter has taken their place: when that was asked for, and when
    /// the input had been emitted.
    given_up: Vec<(String, u64, u64)>,
    /// In a simulation: the groups of the rounds that have not committed.
    witnessed: Vec<(u64, String)>,
}

impl Group {
    fn to_json(&self) -> String {
        let tuples = self.tuples.iter().filter(|it| !it.is_outdated);
        let tuples = tuples.map(|it| format!("[{},{}]", it.time.as_micros(), it.json));
        format!("[{}]", Vec::from_iter(tuples).join(","))
    }
}

/// The inverse of [`Group::to_json`].
fn parse(json: &str) -> Result<Vec<Emitted>> {
    let tuples: Vec<(i64, &RawValue)> = serde_json::from_str(json)?;
    let tuples = tuples.into_iter().map(|(time, json)| Emitted {
        time: Time::from_micros(time),
        json: json.get().into(),
        inputs: SmallVec::new(),
        is_outdated: false,
    });
    Ok(tuples.collect())
}

/// Of a tuple `[key, value]`.
pub fn key_of(json: &str) -> Result<String> {
    Ok(serde_json::from_str::<(String, &RawValue)>(json)?.0)
}

impl Emits {
    pub fn new(has_codec: bool, keys: KeyCodec, building: &Building<'_>) -> Result<Self> {
        let (cx, plan) = (&*building.cx, &building.cx.job.plan);
        let mut upstream = plan.upstream(cx.node, |_| true).into_iter().map(|it| &plan.nodes[it]);
        let may_give_up =
            upstream.all(|node| node.spout().is_none() || node.spec.takes_dead_letters);
        let (groups, last_group, open, deleted, given_up, witnessed) = Default::default();
        let roots = Roots::new(Acker::of_ranges());
        let newest = cx.node().tells_changes().then(HashMap::new);
        let mut emits = Self {
            roots,
            groups,
            last_group,
            newest,
            open,
            may_give_up,
            deleted,
            given_up,
            witnessed,
        };
        let owed = cx.job.chaos.iter().flat_map(|chaos| &chaos.owed).filter(|it| it.0 == cx.node);
        let stored = building.committed().emits.iter().map(|(key, json)| (Some(key.clone()), json));
        let all = Vec::from_iter(stored.chain(owed.map(|(_, json)| (None, json))));
        if !has_codec && !all.is_empty() {
            return Err(Error::permanent(
                "the store holds output of it that is not yet acked; run the earlier program \
                 once more, and let it end or stop it with Ctrl-C",
            ));
        }
        let task = cx.task();
        if !cx.node().tells_changes() {
            for (stored, json) in all.into_iter().skip(task.index).step_by(task.count) {
                emits.resume(parse(json)?, stored, cx)?;
            }
            return Ok(emits);
        }
        // Only a key's own task knows when its value is outdated.
        for (stored, json) in all {
            emits.deleted.extend(stored.filter(|_| task.index == 0));
            let mut own = Vec::new();
            for tuple in parse(json)? {
                own.extend(
                    (keys.parse(&key_of(&tuple.json)?, task.count)?.1 == task.index)
                        .then_some(tuple),
                );
            }
            emits.resume(own, None, cx)?;
        }
        Ok(emits)
    }

    fn resume(&mut self, tuples: Vec<Emitted>, stored: Option<String>, cx: &Context) -> Result<()> {
        let count = tuples.len();
        self.last_group += 1;
        self.groups.insert(self.last_group, Group { tuples, stored, ..Group::default() });
        self.roots.replay_at(cx.now, (self.last_group, None), History::new(cx.txid));
        (0..count).try_for_each(|place| self.outdate_before(place))
    }

    /// No replay of a key's older value may follow the one at this place in the last group.
    fn outdate_before(&mut self, place: usize) -> Result<()> {
        let Some(newest) = &mut self.newest else { return Ok(()) };
        let key = key_of(&self.groups[&self.last_group].tuples[place].json)?;
        if let Some((number, place)) = newest.insert(key, (self.last_group, place))
            && let Some(group) = self.groups.get_mut(&number)
        {
            group.tuples[place].is_outdated = true;
            self.deleted.extend(group.stored.take());
        }
        Ok(())
    }

    /// Keeps a tuple that is about to be emitted, and gives its anchor.
    fn add(&mut self, json: String, cx: &mut Context) -> Anchor {
        if self.groups.get(&self.last_group).is_some_and(|group| group.tuples.len() >= GROUP) {
            self.end_group(cx);
        }
        let (root, _) = *self.open.get_or_insert_with(|| {
            self.last_group += 1;
            self.roots.open(((self.last_group, None), History::new(cx.txid)), cx)
        });
        let group = self.groups.entry(self.last_group).or_default();
        let inputs: SmallVec<_> = cx.anchors.tracked().collect();
        for &Anchor { root, .. } in &inputs {
            if group.claims.last().is_none_or(|claim| claim.0 != root) {
                group.claims.push((root, cx.mint(root)));
            }
        }
        group.born = cx.txid;
        group.tuples.push(Emitted { time: cx.stamp.time, json, inputs, is_outdated: false });
        let place = group.tuples.len() - 1;
        self.outdate_before(place).unwrap_or_else(|error| rethrow(error));
        Anchor { root, part: place as u32 }
    }

    fn end_group(&mut self, cx: &mut Context) {
        if let Some((root, guard)) = self.open.take() {
            cx.acks.toggle(root, guard);
            let group = self.groups.get(&self.last_group).filter(|_| cx.job.chaos.is_some());
            self.witnessed.extend(group.map(|group| (group.born, group.to_json())));
        }
    }

    /// Judges the trees that have ended.
    pub fn judge(&mut self, cx: &mut Context) -> Result<()> {
        while let Some(Tree { payload: (number, sent), mut history, mut failures, .. }) =
            self.roots.acker.next_ended()
        {
            let Some(group) = self.groups.get_mut(&number) else { continue };
            if let Some(failure) = failures.remove(&Anchor::WHOLE) {
                for part in sent.unwrap_or_else(|| (0..group.tuples.len() as u32).collect()) {
                    failures.entry(part).or_insert_with(|| failure.clone());
                }
            }
            let verdict = history.judge(failures, cx.job.retries);
            for (part, failure, tries) in verdict.dead {
                let inputs = &group.tuples[part as usize].inputs;
                if inputs.is_empty() || !self.may_give_up {
                    return Err(failure.into_fatal(tries));
                }
                cx.acks
                    .events
                    .extend(inputs.iter().map(|&it| (it, Event::GaveUp(failure.clone()))));
                group.has_given_up = true;
            }
            if let Some((_, failure)) = verdict.replay.first() {
                cx.warn(failure, "replaying the state's output");
                cx.counters.replayed += 1;
                let parts = verdict.replay.iter().map(|(part, _)| *part).collect();
                self.roots.replay_at(cx.now + verdict.wait, (number, Some(parts)), history);
            } else if let Some(group) = self.groups.remove(&number) {
                group.claims.iter().for_each(|&(root, id)| cx.acks.toggle(root, id));
                match group.stored {
                    Some(key) if group.has_given_up => {
                        self.given_up.push((key, cx.txid, group.born))
                    }
                    stored => self.deleted.extend(stored),
                }
            }
        }
        Ok(())
    }

    /// Starts a replay that is due. Gives its root and guard, and each tuple's part, stamp and JSON.
    pub fn next_replay(&mut self, cx: &mut Context) -> Option<((Root, u64), Vec<Again>)> {
        let ((number, parts), history) = self.roots.next_replay(cx)?;
        let is_sent =
            |part: &u32| parts.as_ref().is_none_or(|parts| parts.binary_search(part).is_ok());
        let tuples = (0..)
            .zip(&self.groups[&number].tuples)
            .filter(|(part, it)| is_sent(part) && !it.is_outdated);
        let tuples = tuples.map(|(part, it)| (part, Stamp::at(it.time), it.json.clone())).collect();
        Some((self.roots.open(((number, parts), history), cx), tuples))
    }

    /// The earliest event time of output that is not acked.
    pub fn earliest(&self) -> Option<Time> {
        self.groups.values().flat_map(|group| &group.tuples).map(|tuple| tuple.time).min()
    }

    /// The records that this round writes.
    pub fn take_changes(&mut self, cx: &mut Context) -> Vec<(String, Option<Record>)> {
        self.end_group(cx);
        let mut changes = Vec::from_iter(self.deleted.drain(..).map(|key| (key, None)));
        for (number, group) in
            self.groups.iter_mut().filter(|it| it.1.stored.is_none() && cx.job.durable)
        {
            let value = Some(Entry { json: group.to_json(), due: None });
            let key = group.stored.insert(format!("{:020}.{}.{number}", cx.txid, cx.task().index));
            changes.push((key.clone(), Some(Record { txid: 0, value, previous: None })));
        }
        changes
    }

    /// What keeps a drain from ending.
    pub fn pending(&self) -> usize {
        self.roots.pending() + self.given_up.len()
    }

    pub fn committed(&mut self, committed: &Committed, cx: &mut Context) {
        self.roots.time_out(committed, cx);
        if let Some(newest) = &mut self.newest {
            newest.retain(|_, (number, _)| self.groups.contains_key(number));
        }
        // It is for this task to time its output out, so the inputs wait.
        let inputs = self.groups.values().flat_map(|group| &group.claims);
        cx.acks.events.extend(inputs.map(|&(root, _)| (Anchor { root, part: 0 }, Event::Extended)));
        let is_settled = |(_, asked, born): &mut (String, u64, u64)| {
            committed.txid > *asked && committed.oldest_root.is_none_or(|oldest| oldest > *born)
        };
        self.deleted.extend(self.given_up.extract_if(.., is_settled).map(|(key, ..)| key));
        if let Some(chaos) = &cx.job.chaos {
            let (done, open) =
                mem::take(&mut self.witnessed).into_iter().partition(|it| it.0 <= committed.txid);
            self.witnessed = open;
            chaos.witness(done.into_iter().map(|(_, json)| (cx.node, json)));
        }
    }
}

pub type Again = (u32, Stamp, String);
