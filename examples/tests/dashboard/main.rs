//! The dashboard, over real connections. Its tests need `chromium`, `promtool` and Redis, which
//! `scripts/install-browser` and `scripts/services install` bring.

mod browser;
mod figures;
mod page;
mod reading;
mod safety;
mod verdicts;

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use stormglass::{Feeder, Running, prelude::*};
use stormglass_rig::{PATIENCE, Process, assert_says, eventually, free_port};
use tempfile::NamedTempFile;

const MARKUP: &str = "<img src=x onerror=\"document.title='broken'\">";

/// A request with these header lines. It gives the status and the body.
fn request(address: &str, line: &str, headers: &str) -> Option<(u16, String)> {
    let (mut stream, mut response) = (TcpStream::connect(address).ok()?, String::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "{line} HTTP/1.1\r\n{headers}\r\n").ok()?;
    // A server that refuses a request may reset the connection after its answer.
    drop(stream.read_to_string(&mut response));
    let (head, body) = response.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
}

fn get(address: &str, path: &str) -> (u16, String) {
    eventually("it answers", || request(address, &format!("GET {path}"), "Host: localhost\r\n"))
}

/// `word_count` on a file that it follows.
struct Counting {
    address: String,
    input: Arc<NamedTempFile>,
}

impl Counting {
    fn new(text: &str) -> Self {
        let input = NamedTempFile::new().unwrap();
        std::fs::write(&input, text).unwrap();
        Self { address: format!("127.0.0.1:{}", free_port()), input: Arc::new(input) }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_word_count"));
        command.arg(self.input.path()).args(["--follow", "--workers", "2", "--batch", "50ms"]);
        command.args(["--dashboard", &self.address]).env_remove("STORMGLASS_DASHBOARD_TOKEN");
        command
    }

    /// Another example with this dashboard. `FILE` stands for the input.
    fn other(&self, line: &str) -> Process {
        let line = line.replace("FILE", self.input.path().to_str().unwrap());
        let mut words = line.split(' ');
        let program = std::path::Path::new(env!("CARGO_BIN_EXE_word_count"))
            .with_file_name(words.next().unwrap());
        Process::start(
            Command::new(program)
                .args(words)
                .args(["--dashboard", &self.address])
                .env_remove("STORMGLASS_DASHBOARD_TOKEN"),
        )
    }

    fn page(&self) -> browser::Browser {
        get(&self.address, "/");
        browser::Browser::open(&self.address)
    }

    fn start(&self) -> Process {
        Process::start(&mut self.command())
    }
}

/// What a test can do to a running [`Shop`].
#[derive(Default)]
struct Switches {
    slow: AtomicBool,
    down: AtomicBool,
}

struct Check;

impl Bolt for Check {
    type In = String;
    type Out = String;

    fn execute(&mut self, item: String, out: &mut impl Emit<String>) -> Result<()> {
        if let Some(item) = item.strip_prefix("bad ") {
            return Err(Error::permanent(format_args!("{item} is not for sale")));
        }
        out.count("letters \"in\"\n\\items", item.len() as u64);
        out.gauge("last length", item.len() as f64);
        out.emit(item);
        Ok(())
    }
}

struct Price(Arc<Switches>);

impl Bolt for Price {
    type In = String;
    type Out = String;

    fn execute(&mut self, item: String, out: &mut impl Emit<String>) -> Result<()> {
        if self.0.down.load(Relaxed) {
            return Err(Error::unavailable("the price list is down"));
        }
        if self.0.slow.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(2));
        }
        out.emit(item);
        Ok(())
    }
}

topology! {
    #[semantics(at_least_once, batch = "100ms")]
    topology Shop(args: (Channel<String>, Arc<Switches>)) {
        spout orders: Channel<String> = args.0.clone();
        bolt check: Check = Check;
        #[blocking]
        bolt price: Price = Price(args.1.clone());
        state sold: Opaque<String, Count>;
        bolt rejects: Map<DeadLetter<String>, ()> = Map::new(drop);

        orders -> check by shuffle;
        check -> price by shuffle;
        price -> sold by fields(self);
        #[dead_letters]
        orders -> rejects;
    }
}

struct Open {
    running: Running<ShopStates>,
    feeder: Feeder<String>,
    switches: Arc<Switches>,
    address: String,
}

fn open_shop() -> Open {
    let ((feeder, orders), switches) = (channel(1000), Arc::<Switches>::default());
    let options =
        Options::new().workers(2).dashboard("127.0.0.1:0").stall_limit(Duration::from_secs(2));
    let running = Shop::start((orders, switches.clone()), options).unwrap();
    Open { address: running.dashboard_address().unwrap().to_string(), running, feeder, switches }
}
