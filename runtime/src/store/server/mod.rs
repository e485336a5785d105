//! Stores on a server. Any error drops the connection, and the next call makes a new one, which is
//! not used until it has shown that the state is still there and still ours.

use std::{sync::Arc, thread, time::Duration};

use super::{Changes, Page, Record, Store, redact, refusal};
use crate::{Error, Result};

mod lease;
#[cfg(feature = "memcached")]
mod memcached;
#[cfg(any(feature = "memcached", feature = "redis"))]
mod packed;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;

#[cfg(feature = "redis")]
pub(super) use self::redis::Redis;
use lease::Lease;
#[cfg(feature = "memcached")]
pub(super) use memcached::Memcached;
#[cfg(feature = "postgres")]
pub(super) use postgres::Postgres;

/// For the name lookup, TCP, TLS and the login together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For one answer.
const IO_TIMEOUT: Duration = Duration::from_secs(30);
const LAYOUT_VERSION: i64 = 1;

/// One connection to one topology's state. It is dropped after any error.
pub(super) trait Session: Sized + Send + 'static {
    /// A parsed URL, with its password.
    type Address: Send + Sync;
    const IS_ATOMIC: bool;

    fn parse(url: &str) -> Result<Self::Address>;
    fn connect(address: &Self::Address, topology: &str, owner: i64) -> Result<Self>;
    /// Records `owner`, and returns its lease and the head.
    fn claim(&mut self, owner: i64) -> Result<(Lease, Option<String>)>;
    /// Verifies `lease` on a new connection.
    fn resume(&mut self, lease: Lease) -> Result<()>;
    fn get(&mut self, lease: Lease, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>>;
    fn scan(&mut self, lease: Lease, table: &str, from: Option<&str>, timers: bool)
    -> Result<Page>;
    /// Returns the lease as the server has it after the write.
    fn write(&mut self, lease: Lease, changes: &[Changes], head: Option<&str>) -> Result<Lease>;
}

struct Server<S: Session> {
    /// The URL without its password.
    name: String,
    address: Arc<S::Address>,
    claim: Option<(String, Lease)>,
    session: Option<S>,
}

/// Parses `url`. The first connection is made by `claim`.
pub(super) fn open<S: Session>(url: &str) -> Result<Box<dyn Store>> {
    let name = redact(url);
    let address = check_escapes(url).and_then(|()| S::parse(url));
    let address = Arc::new(address.map_err(|error| Error::permanent(error).context(&name))?);
    Ok(Box::new(Server::<S> { name, address, claim: None, session: None }))
}

/// A parser would take part of such a password for the host, and send it to a name server.
fn check_escapes(url: &str) -> Result<()> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    match rest.rsplit_once('@') {
        Some((login, _)) if login.contains(['@', '/', '?', '#']) => Err(Error::new(
            "in a user name or password, write @ as %40, / as %2F, ? as %3F and # as %23, or put \
             the password in STORMGLASS_PASSWORD",
        )),
        _ => Ok(()),
    }
}

/// The clients would ignore most options, so that `?db=2` would mean database 0.
#[cfg(any(feature = "memcached", feature = "redis"))]
fn refuse_options(url: &str) -> Result<()> {
    if url.contains(['?', '#']) {
        return Err(Error::new("this kind of URL takes no `?` or `#`: it ends with its path"));
    }
    Ok(())
}

/// The password for a URL that has none: ours, or else the one in the service's `usual` variable.
fn password_from_environment(usual: Option<&str>) -> Option<String> {
    let variables = ["STORMGLASS_PASSWORD"].into_iter().chain(usual);
    variables.filter_map(|name| std::env::var(name).ok()).find(|password| !password.is_empty())
}

impl<S: Session> Server<S> {
    /// On a thread, because neither a name lookup nor every client's TLS handshake has a timeout.
    fn connect(&self, topology: &str, owner: i64) -> Result<S> {
        let (address, topology) = (Arc::clone(&self.address), topology.to_owned());
        let (sender, receiver) = crossbeam_channel::bounded(1);
        thread::Builder::new()
            .name("store connect".to_owned())
            .spawn(move || drop(sender.send(S::connect(&address, &topology, owner))))?;
        let silent = |_| Err(no_answer(CONNECT_TIMEOUT));
        let session = receiver.recv_timeout(CONNECT_TIMEOUT).unwrap_or_else(silent);
        session.map_err(|error| error.context("cannot connect"))
    }

    fn call<T>(&mut self, work: impl FnOnce(&mut S, &mut Lease) -> Result<T>) -> Result<T> {
        let attempt = || {
            let session = self.session.take();
            let (topology, lease) = self.claim.as_ref().ok_or_else(refusal::unclaimed)?;
            let (topology, mut lease) = (topology.clone(), *lease);
            let mut session = match session {
                Some(session) => session,
                None => {
                    let mut session = self.connect(&topology, lease.owner)?;
                    session.resume(lease).map(|()| session)?
                }
            };
            let answer = work(&mut session, &mut lease)?;
            (self.session, self.claim) = (Some(session), Some((topology, lease)));
            Ok(answer)
        };
        attempt().map_err(|error: Error| error.context(&self.name))
    }
}

impl<S: Session> Store for Server<S> {
    fn is_atomic(&self) -> bool {
        S::IS_ATOMIC
    }

    fn claim(&mut self, topology: &str) -> Result<Option<String>> {
        let owner = lease::random().cast_signed();
        // A server that has never answered is more likely a typing mistake than an outage.
        let refuse = |error| Error::permanent(error).context(&self.name);
        let mut session = self.connect(topology, owner).map_err(refuse)?;
        let (lease, head) = session.claim(owner).map_err(refuse)?;
        (self.session, self.claim) = (Some(session), Some((topology.to_owned(), lease)));
        Ok(head)
    }

    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        self.call(|session, lease| session.get(*lease, table, keys))
    }

    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        let mut page =
            self.call(|session, lease| session.scan(*lease, table, cursor, timers_only))?;
        page.records.retain(|(_, record)| !timers_only || record.has_timer());
        Ok(page)
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        self.call(|session, lease| session.write(*lease, changes, head).map(|new| *lease = new))
    }
}

fn no_answer(limit: Duration) -> Error {
    Error::unavailable(format_args!("no answer within {} s", limit.as_secs()))
}

fn check_layout(found: i64) -> Result<()> {
    if found == LAYOUT_VERSION { Ok(()) } else { Err(refusal::newer_layout(found, LAYOUT_VERSION)) }
}
