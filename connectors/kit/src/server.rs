//! Stores on a server. Any error drops the connection, and the next call makes a new one, which is
//! not used until it has shown that the state is still there and still ours.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

use stormglass_core::{
    Error, Result,
    store::{Changes, Page, Record, Risk, Store, refusal, scan_for_timers},
};

use crate::{
    lease::{self, Lease},
    redact,
};

/// For the name lookup, TCP, TLS and the login together, for each host in the URL.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For TCP to one of a host's addresses, so that the next is tried in time.
pub const ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);
/// For one answer.
pub const IO_TIMEOUT: Duration = Duration::from_secs(30);
/// Of the names and columns under which a server keeps a state.
pub const LAYOUT_VERSION: i64 = 1;

/// One connection to one topology's state. It is dropped after any error.
pub trait Session: Sized + Send + 'static {
    /// A parsed URL, with its password.
    type Address: Send + Sync;
    /// As [`Store::is_atomic`].
    const IS_ATOMIC: bool;

    /// Checks a URL, without connecting.
    fn parse(url: &str) -> Result<Self::Address>;
    /// How many hosts it names.
    fn hosts(_address: &Self::Address) -> u32 {
        1
    }

    /// Connects and logs in. `owner` tells this run from others.
    fn connect(address: &Self::Address, topology: &str, owner: i64) -> Result<Self>;
    /// Records `owner`, and returns its lease and the head.
    fn claim(&mut self, owner: i64) -> Result<(Lease, Option<String>)>;
    /// As [`Store::peek`]. The reads that follow have [`Lease::READER`].
    fn peek(&mut self) -> Result<Option<String>>;
    /// As [`Store::risks`].
    fn risks(&self) -> Vec<Risk>;
    /// Verifies `lease` on a new connection.
    fn resume(&mut self, lease: Lease) -> Result<()>;
    /// As [`Store::get`].
    fn get(&mut self, lease: Lease, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>>;
    /// As [`Store::scan`].
    fn scan(&mut self, lease: Lease, table: &str, from: Option<&str>, timers: bool)
    -> Result<Page>;
    /// As [`Store::timers`], if the server has an index for them.
    fn timers(
        &mut self,
        _table: &str,
        _from: (i64, Option<&str>),
        _limit: usize,
    ) -> Option<Result<Vec<(i64, String)>>> {
        None
    }
    /// As [`Store::write`], if `lease` holds. Returns the lease as the server has it after the write.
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
pub fn open<S: Session>(url: &str) -> Result<Box<dyn Store>> {
    let name = checked_name(url)?;
    let address = Arc::new(S::parse(url).map_err(|error| Error::permanent(error).context(&name))?);
    Ok(Box::new(Server::<S> { name, address, claim: None, session: None }))
}

/// `url` without its password. A parser would take part of an unescaped one for the host, and send
/// it to a name server.
fn checked_name(url: &str) -> Result<String> {
    let name = redact(url);
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    match rest.rsplit_once('@') {
        Some((login, _)) if login.contains(['@', '/', '?', '#']) => Err(Error::permanent(
            "in a user name or password, write @ as %40, / as %2F, ? as %3F and # as %23, or put \
             the password in STORMGLASS_PASSWORD",
        )
        .context(name)),
        _ => Ok(name),
    }
}

/// A URL without its password, for messages. Text that is no URL is refused and not shown, since
/// nothing tells where its password is.
pub fn name_of(url: &str, example: &str) -> Result<String> {
    if !url.contains("://") {
        return Err(Error::permanent(format_args!("the address is no URL, such as {example}")));
    }
    checked_name(url)
}

/// Refuses a URL with options. Clients ignore most options, so that `?db=2` would mean database 0.
pub fn refuse_options(url: &str) -> Result<()> {
    if url.contains(['?', '#']) {
        return Err(Error::new("this kind of URL takes no `?` or `#`: it ends with its path"));
    }
    Ok(())
}

/// The password for a URL that has none: ours, or else the one in the service's `usual` variable.
pub fn password_from_environment(usual: Option<&str>) -> Option<String> {
    let variables = ["STORMGLASS_PASSWORD"].into_iter().chain(usual);
    variables.filter_map(|name| std::env::var(name).ok()).find(|password| !password.is_empty())
}

impl<S: Session> Server<S> {
    /// On a thread, because neither a name lookup nor every client's TLS handshake has a timeout.
    fn connect(&self, topology: &str, owner: i64) -> Result<S> {
        let (address, topology) = (Arc::clone(&self.address), topology.to_owned());
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new()
            .name("store connect".to_owned())
            .spawn(move || drop(sender.send(S::connect(&address, &topology, owner))))?;
        let limit = CONNECT_TIMEOUT * S::hosts(&self.address);
        let silent = |_| Err(no_answer(limit));
        let session = receiver.recv_timeout(limit).unwrap_or_else(silent);
        session.map_err(|error| error.context("cannot connect"))
    }

    fn call<T>(&mut self, work: impl FnOnce(&mut S, &mut Lease) -> Result<T>) -> Result<T> {
        let attempt = || {
            let session = self.session.take();
            let (topology, lease) = self.claim.as_ref().ok_or_else(refusal::unclaimed)?;
            let (topology, mut lease) = (topology.clone(), *lease);
            let mut session = match session {
                Some(session) => session,
                None if lease == Lease::READER => return Err(refusal::unclaimed()),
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
        self.call(|session, lease| match *lease {
            Lease::READER => Err(refusal::unclaimed()),
            ours => session.write(ours, changes, head).map(|new| *lease = new),
        })
    }

    fn timers(
        &mut self,
        table: &str,
        from: i64,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        match self.call(|session, _| session.timers(table, (from, after), limit).transpose())? {
            Some(timers) => Ok(timers),
            None => scan_for_timers(self, table, (from, after), limit),
        }
    }

    fn peek(&mut self, topology: &str) -> Result<Option<String>> {
        let is_reader = self.claim.as_ref().is_some_and(|claim| claim.1 == Lease::READER);
        if !is_reader || self.session.is_none() {
            let session = self.connect(topology, lease::random().cast_signed());
            self.session = Some(session.map_err(|error| error.context(&self.name))?);
            self.claim = Some((topology.to_owned(), Lease::READER));
        }
        self.call(|session, _| session.peek())
    }

    fn risks(&self) -> Vec<Risk> {
        self.session.iter().flat_map(S::risks).collect()
    }
}

/// Passes on the outcome of reaching the server `name`. One that has never answered this process is
/// more likely a typing mistake than an outage, so its error becomes permanent.
pub fn once_reached<T>(name: &str, outcome: Result<T>) -> Result<T> {
    static ANSWERED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut answered = ANSWERED.lock().unwrap_or_else(PoisonError::into_inner);
    answered.extend(outcome.is_ok().then(|| name.to_owned()));
    outcome.map_err(|error| if answered.contains(name) { error } else { Error::permanent(error) })
}

/// The outage of a server that has been silent for this long.
pub fn no_answer(limit: Duration) -> Error {
    Error::unavailable(format_args!("no answer within {} s", limit.as_secs()))
}

/// Refuses a layout that this version does not know.
pub fn check_layout(found: i64) -> Result<()> {
    if found == LAYOUT_VERSION { Ok(()) } else { Err(refusal::newer_layout(found, LAYOUT_VERSION)) }
}
