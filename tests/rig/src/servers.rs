//! A private copy of a server for one test, through `scripts/services`.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicU16, Ordering},
    thread,
    time::Duration,
};

use tempfile::TempDir;

use crate::succeed;

pub const STORES: [Kind; 3] = [Kind::Redis, Kind::Postgres, Kind::Memcached];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Redis,
    Postgres,
    Memcached,
    Kafka,
    Registry,
}

impl Kind {
    pub fn url(self, port: u16) -> String {
        match self {
            Self::Redis => format!("redis://127.0.0.1:{port}"),
            Self::Postgres => format!("postgres://postgres@127.0.0.1:{port}/postgres"),
            Self::Memcached => format!("memcache://127.0.0.1:{port}"),
            Self::Kafka => format!("127.0.0.1:{port}"),
            Self::Registry => format!("http://127.0.0.1:{port}/apis/ccompat/v6"),
        }
    }
}

/// A port below the range that the system hands out, so it stays free across a restart.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = (std::process::id() % 100) as u16 * 100;
    let next = || 22_000 + (first + TAKEN.fetch_add(1, Ordering::Relaxed)) % 10_000;
    let candidates = std::iter::repeat_with(next);
    candidates.take(500).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// A listener whose queue is full, so that it drops the packets of whoever dials it.
pub fn deaf_listener(address: &str) -> TcpListener {
    let listener = TcpListener::bind(address).unwrap();
    while TcpStream::connect_timeout(&listener.local_addr().unwrap(), Duration::from_millis(500))
        .is_ok()
    {}
    listener
}

/// Runs `test` on a new server of each kind, side by side.
pub fn on_each(kinds: &[Kind], test: impl Fn(&Server) + Sync) {
    thread::scope(|scope| {
        for &kind in kinds {
            let (thread, test) = (thread::Builder::new().name(format!("{kind:?}")), &test);
            thread.spawn_scoped(scope, move || test(&Server::start(kind))).unwrap();
        }
    });
}

pub struct Server {
    pub kind: Kind,
    pub port: u16,
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Server {
    pub fn start(kind: Kind) -> Self {
        Self::new(kind).started()
    }

    pub fn new(kind: Kind) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        // PostgreSQL may run as another user.
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let server = Self { kind, port, folder, variables: Vec::new() }.with("PORT", port);
        if kind == Kind::Kafka { server.with("RAFT_PORT", free_port()) } else { server }
    }

    /// A broker with a second listener, `EXTRA`, which speaks `protocol` on `port` and tells its
    /// clients to come to `advertised`. Each of `settings` is a broker's `name=value`.
    pub fn kafka_with(protocol: &str, port: u16, advertised: u16, settings: &[String]) -> Self {
        let (server, raft) = (Self::new(Kind::Kafka), free_port());
        let both = |extra| format!("PLAINTEXT://{},EXTRA://127.0.0.1:{extra}", server.url());
        let listeners = [
            format!("listeners={},CONTROLLER://127.0.0.1:{raft}", both(port)),
            format!("advertised.listeners={}", both(advertised)),
            format!(
                "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,EXTRA:{protocol}"
            ),
        ];
        let overrides = listeners.iter().chain(settings).map(|line| format!("--override {line} "));
        let arguments: String = overrides.collect();
        server.with("RAFT_PORT", raft).with("ARGS", arguments)
    }

    /// Sets `STORMGLASS_<KIND>_<setting>` for the script.
    pub fn with(self, setting: &str, value: impl ToString) -> Self {
        let name = format!("STORMGLASS_{:?}_{setting}", self.kind).to_uppercase();
        self.with_variable(&name, value)
    }

    pub fn with_variable(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn started(self) -> Self {
        self.run("start");
        self
    }

    pub fn url(&self) -> String {
        self.kind.url(self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What `psql` prints for a statement, without headings.
    pub fn sql(&self, statement: &str) -> String {
        succeed(
            Command::new("psql")
                .args([&self.url(), "-XAtqc", statement])
                .env("PGTZ", "UTC")
                .env("PGCLIENTENCODING", "UTF8"),
        )
    }

    pub fn run(&self, action: &str) {
        succeed(&mut self.script(action));
    }

    fn script(&self, action: &str) -> Command {
        let mut script =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/services"));
        script.args([action, &format!("{:?}", self.kind).to_lowercase()]);
        script.env("STORMGLASS_SERVICES_DIR", self.folder.path()).envs(self.variables.clone());
        script
    }

    /// Makes a self-signed certificate for 127.0.0.1, and returns its path and its key's.
    pub fn certificate(&self, name: &str) -> (String, String) {
        let [certificate, key] =
            ["crt", "key"].map(|kind| self.path(&format!("{name}.{kind}")).display().to_string());
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                       -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
        let files = ["-out", &certificate, "-keyout", &key];
        succeed(Command::new("openssl").args(request.split_whitespace()).args(files));
        if self.kind == Kind::Postgres && succeed(Command::new("id").arg("-u")) == "0" {
            succeed(Command::new("chown").args(["postgres", &key]));
        }
        (certificate, key)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // PostgreSQL leaves shared memory behind unless it stops cleanly.
        let _ = self.script(if self.kind == Kind::Postgres { "stop" } else { "kill" }).output();
    }
}
