use std::time::Duration;

use super::*;
use crate::{
    Time,
    api::{Maker, Stamp},
};

const SPOUT: usize = 0;
const STATE: usize = 1;
const NEXT_STATE: usize = 2;

fn at(seconds: i64) -> Time {
    Time::from_secs(seconds)
}

/// A spout with a lag of 5 s, and two states in a row.
fn chain(idle: Option<u64>, tracked: bool) -> Watermarks {
    let (lag, idle) = (Duration::from_secs(5), idle.map(Duration::from_secs));
    let origin = Origin { node: SPOUT, spouts: vec![SPOUT], lag, idle, ..Origin::default() };
    let follower = |node, behind| Follower {
        node,
        origins: vec![SPOUT],
        tied: Vec::from_iter(0..node),
        has_event_time: true,
        behind,
        awaits_acks: tracked,
        ..Follower::default()
    };
    Watermarks::new(vec![origin], vec![follower(STATE, vec![]), follower(NEXT_STATE, vec![0])])
}

fn spout(open: &[PartitionId], newest: &[(PartitionId, i64)]) -> TaskTimes {
    let newest = newest.iter().map(|&(partition, time)| (partition, Front::at(at(time)))).collect();
    TaskTimes { open: open.into(), newest, ..TaskTimes::default() }
}

/// The watermark of `STATE` after a round that ends at the second `txid`.
fn after(watermarks: &mut Watermarks, txid: u64, times: TaskTimes) -> Time {
    let mut round = RoundTimes::default();
    round.add(SPOUT, times);
    watermarks.advance(txid, at(txid.cast_signed()), &round);
    goes_to(watermarks, Phase::Reading)[0]
}

/// How far each state is told to go at the next barrier.
fn goes_to(watermarks: &mut Watermarks, phase: Phase) -> Vec<Time> {
    let steps = watermarks.next(phase, at(0)).0;
    steps.into_iter().map(|step| step.unwrap().until.time).collect()
}

#[test]
fn a_tuple_is_judged_by_what_came_before_it_in_its_own_partition() {
    let mut stamper = Stamper::new(Duration::from_secs(5), [(2, Front::at(at(50)))].into());
    let mut watermark = |partition, time, is_replay| {
        let mut stamp = Stamp::at(at(0)).read(at(0), partition, is_replay);
        stamper.stamp(&mut stamp, &Maker::default(), at(time));
        stamp.watermark
    };
    assert_eq!(watermark(1, 100, false), Time::MIN);
    assert_eq!(watermark(2, 10, false), at(45));
    assert_eq!(watermark(1, 90, false), at(95));
    assert_eq!(watermark(1, 90, true), Time::MIN);
    assert_eq!(stamper.end_round(), [(1, Front::at(at(100))), (2, Front::at(at(50)))].into());
    assert!(stamper.end_round().is_empty());
}

#[test]
fn a_state_follows_the_slowest_open_partition_and_never_goes_back() {
    let watermarks = &mut chain(None, false);
    assert_eq!(after(watermarks, 1, spout(&[1, 2], &[(1, 100)])), Time::MIN);
    assert_eq!(after(watermarks, 2, spout(&[1, 2], &[(2, 30)])), at(25));
    assert_eq!(after(watermarks, 3, spout(&[1], &[])), at(95));
    assert_eq!(after(watermarks, 4, spout(&[1, 3], &[(3, 40)])), at(95));
}

#[test]
fn idle_partitions_stop_counting_but_not_during_an_outage() {
    let watermarks = &mut chain(Some(10), false);
    assert_eq!(after(watermarks, 1, spout(&[1, 2], &[(1, 100), (2, 20)])), at(15));
    assert_eq!(after(watermarks, 11, spout(&[1, 2], &[(1, 101)])), at(96));
    assert_eq!(after(watermarks, 31, spout(&[1, 2], &[])), at(116));
    assert_eq!(after(watermarks, 99, TaskTimes { held_up: true, ..spout(&[1, 2], &[]) }), at(116));
}

#[test]
fn a_pending_root_keeps_time_where_it_was_before_its_round() {
    let watermarks = &mut chain(None, true);
    let pending = |time| TaskTimes { oldest_root: Some(2), ..spout(&[1], &[(1, time)]) };
    assert_eq!(after(watermarks, 1, spout(&[1], &[(1, 10)])), at(5));
    assert_eq!(after(watermarks, 2, pending(20)), at(5));
    assert_eq!(after(watermarks, 3, pending(30)), at(5));
    assert_eq!(after(watermarks, 4, spout(&[1], &[])), at(25));
}

#[test]
fn a_state_stays_behind_the_unacked_output_of_the_one_before_it() {
    let (mut watermarks, mut round) = (chain(None, true), RoundTimes::default());
    round.add(SPOUT, spout(&[1], &[(1, 100)]));
    for acked in [60, 40] {
        round.add(STATE, TaskTimes { acked: Some(at(acked)), ..TaskTimes::default() });
    }
    watermarks.advance(1, at(1), &round);
    assert_eq!(goes_to(&mut watermarks, Phase::Reading), [at(95), at(40)]);
    assert_eq!(goes_to(&mut watermarks, Phase::Closing), [at(100), at(40)]);
}

#[test]
fn closing_stops_at_the_horizon_before_it_goes_on() {
    let (mut watermarks, mut round) = (chain(None, false), RoundTimes::default());
    round.add(SPOUT, spout(&[], &[(1, 100)]));
    round.add(
        STATE,
        TaskTimes { delays: super::Delays([Duration::from_secs(30); 2]), ..TaskTimes::default() },
    );
    watermarks.advance(1, at(1), &round);
    for stop in [at(130), at(130) + INSTANT, Time::MAX] {
        assert!(!watermarks.is_through(Phase::Closing, at(0)));
        assert_eq!(goes_to(&mut watermarks, Phase::Closing), [stop; 2]);
    }
    assert!(watermarks.is_through(Phase::Closing, at(0)));
}

#[test]
fn states_go_only_as_far_as_the_tasks_before_them_can() {
    let (mut watermarks, mut round) = (chain(None, false), RoundTimes::default());
    round.add(SPOUT, spout(&[1], &[(1, 100)]));
    for reach in [70, 50] {
        round.add(STATE, TaskTimes { reach: Some(Turn::at(at(reach))), ..TaskTimes::default() });
    }
    watermarks.advance(1, at(1), &round);
    assert!(watermarks.is_behind());
    assert_eq!(goes_to(&mut watermarks, Phase::Reading), [at(50); 2]);
}

#[test]
fn a_partition_far_ahead_waits_only_for_one_that_has_more_to_read() {
    let watermarks = &mut chain(None, false);
    let mut waiting = |txid, busy: &[PartitionId], newest: [i64; 2]| {
        let times = spout(&[1, 2], &[(1, newest[0]), (2, newest[1])]);
        after(watermarks, txid, TaskTimes { busy: busy.into(), ..times });
        Vec::from_iter(watermarks.next(Phase::Reading, at(0)).1)
    };
    assert_eq!(waiting(1, &[1, 2], [10, 1000]), [2]);
    assert_eq!(waiting(2, &[2], [20, 1000]), [0; 0]);
    assert_eq!(waiting(3, &[1, 2], [900, 1000]), [0; 0]);
}

#[test]
fn a_leap_counts_once_it_is_confirmed() {
    const DAY: i64 = 86_400;
    const FAR: i64 = 10_000 * DAY;
    for (case, times, newest, strays) in [
        ("a mistyped year", &[0, 10, FAR, 20][..], 20, &[FAR][..]),
        ("two in a row", &[0, 10, FAR, FAR + 1, 20], 20, &[FAR, FAR + 1]),
        ("in the first row", &[FAR, 0, 10], 10, &[FAR]),
        ("a first row of long ago", &[-FAR, 0, 10], 10, &[]),
        ("a weekend", &[0, 10, 2 * DAY, 2 * DAY + 1], 10, &[]),
        ("after it", &[0, 10, 2 * DAY, 2 * DAY + 2, 2 * DAY + 1], 2 * DAY + 2, &[]),
        ("a row a day", &[0, DAY, 2 * DAY, 3 * DAY, 4 * DAY], 2 * DAY, &[]),
        ("with strays", &[0, FAR, DAY, FAR, 2 * DAY, FAR, 3 * DAY], DAY, &[FAR; 3]),
    ] {
        let (mut front, mut found) = (Front::default(), Vec::new());
        for &time in times {
            front.take(at(time), front::LEAP, |stray| found.push(stray.as_secs()));
        }
        assert_eq!(front.newest, at(newest), "{case}");
        assert_eq!(found, strays, "{case}");
    }
}
