//! Exact results after kills, cuts, outages and freezes. A relay picks each moment by the bytes of
//! the job's own commits, so a fault lands in the work however slow the machine is.

use std::thread;

use stormglass::store;
use stormglass_rig::{Fault, Kind, Process, Proxy, STORES, Server, on_each};

use crate::{Job, baskets::Baskets, meters::Meters, words::Words};

const FAULTS: usize = 20;
/// About one commit of either job.
const COMMIT_BYTES: usize = 6000;

/// A job that reaches its server through a relay.
struct Relayed<J> {
    job: J,
    proxy: Proxy,
    url: String,
}

impl<J: Job> Relayed<J> {
    fn to(server: &Server) -> Self {
        let proxy = Proxy::to(server.port);
        Self { job: J::new(), url: server.kind.url(proxy.port), proxy }
    }

    fn start(&self) -> Process {
        self.job.follow(&self.url)
    }

    /// Feeds the job until `fault` has struck, `bytes` after it has sent its `nth` head.
    fn strike(&mut self, process: &mut Process, fault: Fault, nth: usize, bytes: usize) {
        let has_head = |request: &[u8]| request.windows(8).any(|text| text == br#""spouts""#);
        self.proxy.plan_at(fault, nth, has_head, bytes);
        process.run_until("the fault strikes", |_| {
            self.job.feed();
            self.proxy.has_struck()
        });
        if fault != Fault::Cut {
            self.proxy.wait_for_hold();
        }
    }

    fn let_commit(&mut self, process: &mut Process) {
        self.strike(process, Fault::Hold, 3, 0);
        self.proxy.release();
    }

    /// A job that had committed nothing would get the right results from its last run alone.
    fn finish_after(&self, commits: usize) {
        let head = store::open(&self.url).unwrap().claim(J::NAME).unwrap().unwrap();
        let txid = serde_json::from_str::<serde_json::Value>(&head).unwrap()["txid"].as_u64();
        assert!(txid >= Some(commits as u64), "{head}");
        self.job.finish(&self.url);
    }
}

/// Two topologies use each server at once, so this also shows that they can share one.
fn with_both_jobs(words: fn(Relayed<Words>), meters: fn(Relayed<Meters>)) {
    on_each(&STORES, |server| {
        thread::scope(|scope| {
            scope.spawn(|| words(Relayed::to(server)));
            meters(Relayed::to(server));
        });
    });
}

#[test]
fn results_are_exact_after_twenty_kills() {
    fn test<J: Job>(mut relayed: Relayed<J>) {
        let mut random = fastrand::Rng::with_seed(3);
        for nth in 0..FAULTS {
            let mut process = relayed.start();
            // What a killed process had sent may still arrive, or never.
            let fault = [Fault::Hold, Fault::Swallow][nth % 2];
            // Most die in recovery or in their first commits, and a few live to fire timers.
            let heads = if nth % 7 == 6 { 14 } else { random.usize(..4) };
            relayed.strike(&mut process, fault, heads, random.usize(..COMMIT_BYTES));
            process.kill();
            relayed.proxy.release();
        }
        relayed.finish_after(FAULTS / 2);
    }
    with_both_jobs(test, test);
    on_each(&STORES, |server| test(Relayed::<Baskets>::to(server)));
}

#[test]
fn results_are_exact_after_twenty_dropped_connections() {
    fn test<J: Job>(mut relayed: Relayed<J>) {
        let (mut process, mut random) = (relayed.start(), fastrand::Rng::with_seed(4));
        for _ in 0..FAULTS {
            relayed.strike(&mut process, Fault::Cut, 3, random.usize(..COMMIT_BYTES));
        }
        relayed.let_commit(&mut process);
        process.kill();
        relayed.finish_after(FAULTS / 2);
    }
    with_both_jobs(test, test);
}

#[test]
fn results_are_exact_after_a_crash_and_a_restart_of_the_server() {
    on_each(&[Kind::Redis, Kind::Postgres], |server| {
        let mut relayed = Relayed::<Meters>::to(server);
        let mut process = relayed.start();
        for action in ["kill", "stop"] {
            relayed.strike(&mut process, Fault::Hold, 4, 1000);
            server.run(action);
            relayed.proxy.release();
            server.run("start");
        }
        relayed.let_commit(&mut process);
        process.kill();
        relayed.finish_after(4);
    });
}

#[test]
fn an_outage_pauses_the_job_until_the_server_is_back() {
    on_each(&STORES, |server| {
        let mut relayed = Relayed::<Words>::to(server);
        let mut process = relayed.start();
        relayed.let_commit(&mut process);
        let Relayed { job, proxy, url } = &mut relayed;
        proxy.set_down(true);
        process.run_until("it has tried twice", |_| {
            job.feed();
            proxy.refusals() >= 2
        });

        let gauges =
            |process: &Process| (process.gauge("io", "rchar"), process.gauge("status", "VmHWM"));
        let (read, peak_kib) = gauges(&process);
        job.add((0..10_000).map(|nth| format!("{nth:0200}")));
        let tries = proxy.refusals() + 3;
        process.run_until("it has tried three more times", |_| proxy.refusals() >= tries);
        // Linux only estimates the peak, so it can fall a little.
        let (read_now, peak_now) = gauges(&process);
        let (read, grown_kib) = (read_now - read, peak_now.saturating_sub(peak_kib));
        assert!(read < 200_000 && grown_kib < 1000, "of 2 MB, read {read} B into {grown_kib} KiB");
        let log = process.stderr();
        assert!(log.contains(url.as_str()) && log.contains("the job is paused"), "{log}");
        assert_eq!(log.lines().count(), 1, "{log}");

        proxy.set_down(false);
        process.run_until("it goes on", |process| process.stderr().contains("the job goes on"));
        relayed.let_commit(&mut process);
        process.signal("TERM");
        process.succeeds();
        relayed.finish_after(2);
    });
}

#[test]
fn a_frozen_process_cannot_write_once_its_successor_has_started() {
    on_each(&STORES, |server| {
        let mut relayed = Relayed::<Words>::to(server);
        let mut frozen = relayed.start();
        relayed.strike(&mut frozen, Fault::Hold, 3, 2000);
        frozen.signal("STOP");
        relayed.job.feed();
        relayed.job.finish(&server.url());

        frozen.signal("CONT");
        relayed.proxy.release();
        let log = frozen.fails();
        assert!(log.contains("another run has taken over"), "{log}");
        relayed.finish_after(2);
    });
}
