//! State in Memcached, which has no transactions. Every item that changes, changes by
//! compare-and-swap after a check of the lease, and the head changes last.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use stormglass_core::{
    Error, Result,
    store::{Changes, Page, Record, Risk, Store},
};
use stormglass_kit::{
    lease::{Lease, random},
    server::{self, LAYOUT_VERSION, Session, password_from_environment, refuse_options},
};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

mod items;
mod tree;
mod wire;

use items::{Items, PART_BYTES, Root};
use tree::{Branches, Tree};
use wire::Wire;

const DEFAULT_PORT: u16 = 11211;
/// A claim races with the commits of a predecessor that is still running.
const CLAIM_ATTEMPTS: usize = 100;

/// The store at a `memcache://` URL. The first connection is made when it is claimed.
///
/// # Errors
///
/// If the URL is malformed.
pub fn open(url: &str) -> Result<Box<dyn Store>> {
    server::open::<Memcached>(url)
}

struct Address {
    host: String,
    /// The user, a space and the password.
    login: Option<String>,
    /// The URL's path, which keeps two jobs of one topology apart.
    namespace: String,
}

struct Memcached {
    items: Items,
    branches: Branches,
    /// The root's tables, which only the owner adds to.
    tables: BTreeMap<String, u64>,
    evicts: bool,
}

impl Memcached {
    fn tree(&mut self, lease: Lease, top: u64) -> Tree<'_> {
        Tree { items: &mut self.items, branches: &mut self.branches, lease, top }
    }

    fn head(&mut self) -> Result<Option<String>> {
        let Some((root, _)) = self.items.root()? else { return Ok(None) };
        self.tables = root.tables;
        Ok(self.items.join(root.head.as_slice())?.pop())
    }

    fn top_or_new(&mut self, lease: Lease, table: &str) -> Result<u64> {
        if let Some(&top) = self.tables.get(table) {
            return Ok(top);
        }
        let (mut root, cas) = self.items.verify(lease)?;
        let top = random();
        self.tree(lease, top).plant()?;
        // An attempt that was given up may have added the table since.
        let top = *root.tables.entry(table.to_owned()).or_insert(top);
        self.items.swap(lease, &[self.items.put_root(&root, Some(cas))?])?;
        self.tables = root.tables;
        Ok(top)
    }
}

impl Session for Memcached {
    type Address = Address;
    const IS_ATOMIC: bool = false;

    fn parse(url: &str) -> Result<Address> {
        refuse_options(url)?;
        let url = Url::parse(url)?;
        let host = url.host_str().ok_or_else(|| Error::new("the URL names no host"))?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let password = url.password().map(decode);
        let login = match (url.username(), password) {
            ("", None) => None,
            ("", Some(_)) => return Err(Error::new("a password needs a user: user:password@host")),
            (user, password) => {
                let password = password.or_else(|| password_from_environment(None));
                Some(format!("{} {}", decode(user), password.unwrap_or_default()))
            }
        };
        let host = format!("{host}:{}", url.port().unwrap_or(DEFAULT_PORT));
        Ok(Address { host, login, namespace: url.path().trim_matches('/').to_owned() })
    }

    fn connect(address: &Address, topology: &str, _owner: i64) -> Result<Self> {
        let mut wire = Wire::connect(&address.host)?;
        // Asked first, since a server without logins would store ours as an item for all to read.
        let settings = match (wire.settings(), &address.login) {
            (Err(error), Some(login)) if error.is_permanent() => {
                wire = Wire::connect(&address.host)?;
                wire.log_in(login)?;
                wire.settings()?
            }
            (settings, _) => settings?,
        };
        let has = |setting: &str| settings.iter().any(|found| found == setting);
        if has("cas_enabled no") {
            return Err(Error::permanent("the server runs with `-C`, without compare-and-swap"));
        }
        let item_bytes = |line: &String| line.strip_prefix("item_size_max ")?.parse::<usize>().ok();
        if settings.iter().find_map(item_bytes).is_some_and(|limit| limit < 2 * PART_BYTES) {
            return Err(Error::permanent("the server's `-I` must be at least 512k"));
        }
        let name = xxh3_64(format!("{}/{topology}", address.namespace).as_bytes());
        let items = Items { wire, prefix: format!("stormglass:{name:016x}") };
        let evicts = !has("evictions off");
        Ok(Self { items, branches: Branches::new(), tables: BTreeMap::new(), evicts })
    }

    fn claim(&mut self, owner: i64) -> Result<(Lease, Option<String>)> {
        for _ in 0..CLAIM_ATTEMPTS {
            let (root, cas) = self.items.root()?.unzip();
            let sequence = root.as_ref().map_or(0, |root| root.lease.sequence) + 1;
            let (tables, head) = root.map(|root| (root.tables, root.head)).unwrap_or_default();
            let lease = Lease { owner, sequence };
            let root = Root { layout: LAYOUT_VERSION, lease, tables, head };
            let put = self.items.put_root(&root, cas)?;
            if self.items.wire.put(&[put])? {
                self.tables = root.tables;
                return Ok((lease, self.items.join(head.as_slice())?.pop()));
            }
        }
        Err(Error::permanent("another run writes too often to be taken over: stop it first"))
    }

    fn peek(&mut self) -> Result<Option<String>> {
        // A commit discards the head that it replaces.
        for _ in 1..CLAIM_ATTEMPTS {
            if let Ok(head) = self.head() {
                return Ok(head);
            }
        }
        self.head()
    }

    fn risks(&self) -> Vec<Risk> {
        let message = "Memcached drops state when it is full: start it with `-M`".into();
        Vec::from_iter(self.evicts.then(|| Risk { name: "evictions".into(), message }))
    }

    fn resume(&mut self, lease: Lease) -> Result<()> {
        self.items.verify(lease).map(|(root, _)| self.tables = root.tables)
    }

    fn get(&mut self, lease: Lease, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        match self.tables.get(table) {
            Some(&top) => self.tree(lease, top).get(keys),
            None => Ok(vec![None; keys.len()]),
        }
    }

    fn scan(&mut self, lease: Lease, table: &str, from: Option<&str>, _: bool) -> Result<Page> {
        let start = from.map_or(Ok(0), str::parse).map_err(Error::permanent)?;
        match self.tables.get(table) {
            Some(&top) => self.tree(lease, top).scan(start),
            None => Ok(Page::default()),
        }
    }

    fn write(&mut self, lease: Lease, changes: &[Changes], head: Option<&str>) -> Result<Lease> {
        for Changes { table, records } in changes {
            let top = self.top_or_new(lease, table)?;
            self.tree(lease, top).write(records)?;
        }
        let Some(head) = head else { return Ok(lease) };
        let (mut root, cas) = self.items.verify(lease)?;
        let mut fresh = Vec::new();
        let stale = root.head.replace(self.items.split(head, &mut fresh));
        root.lease.sequence += 1;
        self.items.add(&fresh)?;
        self.items.swap(lease, &[self.items.put_root(&root, Some(cas))?])?;
        self.items.discard(stale.as_slice())?;
        Ok(root.lease)
    }
}
