//! A cluster stops as a whole, and its restart is exact.

use std::{process::Command, time::Duration};

use fastrand::Rng;
use stormglass_rig::{Kind, Process, Server, eventually, succeed};

use crate::{Cluster, PEER_LOST, assert_says, workloads};

/// Word count on Redis, with an input that grows.
struct Job {
    cluster: Cluster,
    line: String,
    /// `redis-cli`, with the arguments that reach the server.
    client: Vec<String>,
    rng: Rng,
    text: String,
}

impl Job {
    fn new(processes: usize, url: &str) -> Self {
        let line = format!("word_count words --workers 1 --batch 10ms --state {url}");
        let client = ["redis-cli", "-u", url].map(String::from).into();
        let mut job = Self {
            cluster: Cluster::of(processes),
            line,
            client,
            rng: Rng::with_seed(7),
            text: String::new(),
        };
        job.feed();
        job
    }

    fn feed(&mut self) {
        let text = workloads::words(&mut self.rng, 2000, 500);
        self.cluster.append("words", &text);
        self.text += &text;
    }

    fn writes(&self) -> u64 {
        let info = succeed(
            Command::new(&self.client[0]).args(&self.client[1..]).args(["info", "persistence"]),
        );
        let count = info.lines().find_map(|line| line.strip_prefix("rdb_changes_since_last_save:"));
        count.unwrap().trim().parse().unwrap()
    }

    /// Waits until the running cluster has committed counts, and then gives it more to do.
    fn see_progress(&mut self, first: &mut Process) {
        let before = self.writes();
        self.feed();
        first.run_until("it commits", |_| self.writes() > before + 100);
        self.feed();
    }

    fn assert_exact(&self) {
        assert!(self.cluster.run(&self.line) == workloads::counted(&self.text));
    }
}

#[test]
fn twenty_kills_on_three_then_two_then_four_processes_end_exact() {
    let server = Server::start(Kind::Redis);
    let mut job = Job::new(3, &server.url());
    for kill in 0..20 {
        job.cluster.resize([3, 2, 4][kill / 7]);
        let mut all = job.cluster.start(&format!("{} --follow", job.line));
        job.see_progress(&mut all[0]);
        // Not a wait: it picks the moment of the kill, within the next poll and commit.
        std::thread::sleep(Duration::from_millis(job.rng.u64(..130)));
        let victim = job.rng.usize(..all.len());
        all.remove(victim).kill();
        for survivor in all {
            assert_says(
                &survivor.exits_with(PEER_LOST),
                &[&format!("process {victim} ("), "has gone"],
            );
        }
    }
    job.assert_exact();
}

#[test]
fn a_frozen_process_ends_the_run_and_cannot_write_when_it_wakes() {
    let server = Server::start(Kind::Redis);
    let mut job = Job::new(3, &server.url());
    let mut all = job.cluster.start(&format!("{} --follow --heartbeat-limit 3s", job.line));
    job.see_progress(&mut all[0]);
    let frozen = all.remove(0);
    frozen.signal("STOP");
    for survivor in all {
        assert_says(&survivor.exits_with(PEER_LOST), &["process 0 (", "silent for 3s"]);
    }
    // The frozen process still has its port.
    job.cluster.hosts.remove(0);
    job.assert_exact();
    frozen.signal("CONT");
    assert_ne!(frozen.status(), Some(0));
    job.feed();
    job.assert_exact();
}

#[test]
fn a_stalled_process_stops_the_others_from_reading_ahead() {
    let cluster = Cluster::of(2);
    cluster.append("rows", workloads::READINGS);
    let mut all =
        cluster.start("window_stats rows --follow --window 1h --workers 1 --heartbeat-limit 10m");
    eventually("both have joined", || {
        all.iter().all(|process| process.has_thread("stormglass-")).then_some(())
    });
    all[1].signal("STOP");
    let (rows, memory) = (
        workloads::as_csv(&workloads::readings(&mut Rng::with_seed(3), 0..30_000)),
        all[0].gauge("status", "VmHWM"),
    );
    (0..100).for_each(|_| cluster.append("rows", &rows));
    let (mut read, mut unchanged) = (0, 0);
    all[0].run_until("it has read some, and then stopped", |first| {
        let now = first.gauge("io", "rchar");
        unchanged = if now - read < 1 << 10 && now > 200 << 10 { unchanged + 1 } else { 0 };
        read = now;
        unchanged == 50
    });
    assert!(read < 8 << 20, "it read {read} bytes of {}", rows.len() * 100);
    assert!(all[0].gauge("status", "VmHWM") < memory + (16 << 10));
}

/// A private network namespace, which lasts as long as this process.
struct Namespace(Process);

impl Namespace {
    fn new() -> Self {
        let mut holder = Process::start(Command::new("unshare").args([
            "--net",
            "sh",
            "-c",
            "ip link set lo up; echo $$; exec sleep 600",
        ]));
        holder.run_until("it has its namespace", |holder| holder.stdout().ends_with('\n'));
        Self(holder)
    }

    fn prefix(&self) -> [String; 4] {
        ["nsenter", "--net", "--target", self.0.stdout().trim()].map(String::from)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args(&self.prefix()[1..]).args(line.split_whitespace());
        command
    }
}

#[test]
#[ignore = "it needs root, for network namespaces"]
fn a_cut_link_ends_the_run_and_the_restart_is_exact() {
    let spaces = [Namespace::new(), Namespace::new()];
    let ip = |side: usize, line: &str| succeed(&mut spaces[side].command(&format!("ip {line}")));
    ip(0, &format!("link add wire type veth peer name wire netns {}", spaces[1].0.stdout()));
    let mut job = Job::new(0, "redis://127.0.0.1:6379");
    for side in [0, 1] {
        ip(side, &format!("address add 10.99.0.{}/24 dev wire", side + 1));
        ip(side, "link set wire up");
        job.cluster.hosts.push(format!("10.99.0.{}:2101", side + 1));
    }
    let mut redis = Process::start(
        spaces[0].command("redis-server --bind 127.0.0.1").current_dir(&job.cluster.folder),
    );
    redis.run_until("Redis is up", |redis| redis.stdout().contains("Ready to accept"));
    job.client.splice(..0, spaces[0].prefix());
    let start = |job: &Job, more: &str| {
        Vec::from_iter([0, 1].map(|side| {
            let inner = job.cluster.command(&format!("{} {more}", job.line), side);
            let mut command = spaces[side].command("");
            command
                .arg(inner.get_program())
                .args(inner.get_args())
                .current_dir(&job.cluster.folder);
            Process::start(command.env("STORMGLASS_SECRET", "sixteen or more characters"))
        }))
    };

    let mut all = start(&job, "--follow --heartbeat-limit 3s");
    job.see_progress(&mut all[0]);
    ip(1, "link set wire down");
    for (process, other) in all.into_iter().zip([1, 0]) {
        assert_says(
            &process.exits_with(PEER_LOST),
            &[&format!("process {other} ("), "silent for 3s"],
        );
    }
    ip(1, "link set wire up");
    assert!(crate::result(start(&job, "")) == workloads::counted(&job.text));
}
