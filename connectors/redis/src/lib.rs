//! State in Redis. A commit is one `MULTI`, which `WATCH` cancels if the lease has changed.
//!
//! A table is spread over a fixed number of hashes, and a page is some of them, whole. `HSCAN` on
//! one hash would repeat keys after a resize, and miss some after a restart of the server.
//!
//! Each hash counts the commits that wrote to it, and so does the head. So a hash that was evicted
//! is told from one that was never written, for good.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

use std::collections::BTreeSet;

use redis::{
    Client, Connection, FromRedisValue, IntoConnectionInfo, Pipeline, Value, cmd, from_redis_value,
    pipe,
};
use stormglass_core::{
    Error, Result,
    store::{Changes, Page, Record, Risk, Store},
};
use stormglass_kit::{
    lease::{Lease, lost},
    packed::{damaged, pack, unpack},
    server::{
        self, CONNECT_TIMEOUT, IO_TIMEOUT, LAYOUT_VERSION, Session, check_layout, no_answer,
        password_from_environment, refuse_options,
    },
};
use xxhash_rust::xxh3::xxh3_64;

mod errors;
mod settings;

use errors::explain;
use settings::Settings;

const SHARDS: usize = 256;
/// The field with a hash's count of writes. It is no text, and so no key.
const WRITES: &[u8] = b"\xffwrites";
const PAGE_RECORDS: usize = 10_000;
/// Fields in one command. Redis before 7 takes a million arguments at most.
const COMMAND_FIELDS: usize = 100_000;

/// The store at a `redis://` URL. The first connection is made when it is claimed.
///
/// # Errors
///
/// If the URL is malformed.
pub fn open(url: &str) -> Result<Box<dyn Store>> {
    server::open::<Redis>(url)
}

struct Redis {
    connection: Connection,
    settings: Settings,
    prefix: String,
    /// The hash with the layout version, the lease and the head.
    head: String,
}

impl Redis {
    fn shard(&self, table: &str, shard: usize) -> String {
        format!("{}:{table}:{shard}", self.prefix)
    }

    /// The indexes of `keys`, grouped by the name of their hash.
    fn shards<'k>(
        &self,
        table: &str,
        keys: impl Iterator<Item = &'k String>,
    ) -> Vec<(String, Vec<usize>)> {
        let mut shards = vec![Vec::new(); SHARDS];
        for (index, key) in keys.enumerate() {
            shards[(xxh3_64(key.as_bytes()) % SHARDS as u64) as usize].push(index);
        }
        let groups = shards.iter().enumerate().flat_map(|(shard, indexes)| {
            indexes.chunks(COMMAND_FIELDS).map(move |chunk| (shard, chunk.to_vec()))
        });
        groups.map(|(shard, chunk)| (self.shard(table, shard), chunk)).collect()
    }

    fn ask<T: FromRedisValue>(&mut self, commands: &Pipeline) -> Result<T> {
        self.settings.admit(commands)?;
        let answers = Value::Array(exchange(&mut self.connection, commands)?);
        parse(answers.extract_error().map_err(explain)?)
    }

    /// Runs `commands` at once in an open `MULTI`. Returns their answers, unless `WATCH` cancels.
    fn commit<T: FromRedisValue>(&mut self, commands: &mut Pipeline) -> Result<Option<T>> {
        self.settings.admit_transaction(commands)?;
        let mut answers: Vec<Value> = self.ask(commands.cmd("EXEC"))?;
        parse(answers.pop().unwrap_or(Value::Nil))
    }

    /// Sends `reads` of these hashes, between the head's counts and their own.
    fn read<T: FromRedisValue>(
        &mut self,
        lease: Lease,
        hashes: &[&str],
        reads: &Pipeline,
    ) -> Result<Vec<T>> {
        let mut all = pipe();
        all.cmd("HMGET").arg(&self.head).arg(hashes);
        reads.cmd_iter().for_each(|read| _ = all.add_command(read.clone()));
        hashes.iter().for_each(|hash| _ = all.cmd("HGET").arg((hash, WRITES)));
        let mut answers = self.ask::<Vec<Value>>(&all)?.into_iter();
        let expected: Vec<Option<i64>> = parse(answers.next().unwrap_or(Value::Nil))?;
        let found = answers.by_ref().take(reads.len()).map(parse).collect::<Result<_>>()?;
        for ((hash, expected), count) in hashes.iter().zip(expected).zip(answers) {
            let count: Option<i64> = parse(count)?;
            // The owner may commit while a reader reads.
            if count < expected || count > expected && lease != Lease::READER {
                return Err(self.evicted(hash));
            }
        }
        Ok(found)
    }

    /// Once, on a server that may evict: all hashes of the topology, since format 1 counted no writes.
    fn uncounted(&mut self) -> Result<Option<BTreeSet<String>>> {
        if !self.settings.may_evict()
            || self.ask::<(bool,)>(pipe().cmd("HEXISTS").arg((&self.head, "counted")))?.0
        {
            return Ok(None);
        }
        let pattern = String::from_iter(self.prefix.chars().flat_map(|it| ['\\', it])) + ":*";
        let (mut hashes, mut cursor) = (BTreeSet::new(), 0);
        loop {
            let ((next, names),): ((u64, Vec<String>),) = self.ask(pipe().cmd("SCAN").arg((
                cursor,
                "MATCH",
                &pattern,
                "COUNT",
                PAGE_RECORDS,
            )))?;
            hashes.extend(names.into_iter().filter(|name| *name != self.head));
            if next == 0 {
                return Ok(Some(hashes));
            }
            cursor = next;
        }
    }

    fn evicted(&self, hash: &str) -> Error {
        lost(&format!(
            "`{hash}` and `{}` are not of the same commit (to start over, delete `{}:*`)",
            self.head, self.prefix
        ))
    }

    fn read_lease(&self) -> redis::Cmd {
        cmd("HMGET").arg(&self.head).arg(&["owner", "sequence"]).take()
    }
}

impl Session for Redis {
    type Address = Client;
    const IS_ATOMIC: bool = true;

    fn parse(url: &str) -> Result<Client> {
        refuse_options(url)?;
        let info = url.into_connection_info()?;
        let mut settings = info.redis_settings().clone();
        if let Some(name) = settings.username().filter(|_| settings.password().is_none()) {
            // To `redis-cli`, a lone name is the password, and `name:@host` is a user.
            if !url.contains(":@") {
                settings = settings.clone().set_password(name).set_username("default");
            }
        }
        if settings.password().is_none()
            && let Some(password) = password_from_environment(Some("REDISCLI_AUTH"))
        {
            settings = settings.set_password(password);
        }
        let tcp = info.tcp_settings().clone().set_nodelay(true);
        Ok(Client::open(info.set_redis_settings(settings).set_tcp_settings(tcp))?)
    }

    fn connect(client: &Client, topology: &str, _owner: i64) -> Result<Self> {
        let mut connection =
            client.get_connection_with_timeout(CONNECT_TIMEOUT).map_err(|error| {
                if error.is_timeout() { no_answer(CONNECT_TIMEOUT) } else { explain(error) }
            })?;
        connection.set_read_timeout(Some(IO_TIMEOUT)).map_err(explain)?;
        connection.set_write_timeout(Some(IO_TIMEOUT)).map_err(explain)?;
        let prefix = format!("stormglass:{{{topology}}}");
        let settings = Settings::read(&mut connection)?;
        Ok(Self { connection, settings, head: format!("{prefix}:head"), prefix })
    }

    fn claim(&mut self, owner: i64) -> Result<(Lease, Option<String>)> {
        let (layout, _): (Option<i64>, Value) =
            self.ask(pipe().cmd("HGET").arg((&self.head, "layout")).cmd("MULTI"))?;
        check_layout(layout.unwrap_or(LAYOUT_VERSION))?;
        let mut claim = pipe();
        claim.cmd("HSET").arg((&self.head, "layout", LAYOUT_VERSION, "owner", owner));
        claim.cmd("HINCRBY").arg((&self.head, "sequence", 1));
        claim.cmd("HGET").arg((&self.head, "head"));
        let (_, sequence, head): (Value, _, _) = self.commit(&mut claim)?.ok_or_else(damaged)?;
        Ok((Lease { owner, sequence }, head))
    }

    fn peek(&mut self) -> Result<Option<String>> {
        let ((layout, head),): ((Option<i64>, _),) =
            self.ask(pipe().cmd("HMGET").arg((&self.head, "layout", "head")))?;
        check_layout(layout.unwrap_or(LAYOUT_VERSION)).map(|()| head)
    }

    fn risks(&self) -> Vec<Risk> {
        self.settings.risks()
    }

    fn resume(&mut self, lease: Lease) -> Result<()> {
        let (stored,) = self.ask(pipe().add_command(self.read_lease()))?;
        verify(lease, stored).map(drop)
    }

    fn get(&mut self, lease: Lease, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        let shards = self.shards(table, keys.iter());
        let mut reads = pipe();
        for (name, indexes) in &shards {
            reads.cmd("HMGET").arg(name);
            for &index in indexes {
                reads.arg(&keys[index]);
            }
        }
        let hashes = Vec::from_iter(shards.iter().map(|(name, _)| &**name));
        let found: Vec<Vec<Option<String>>> = self.read(lease, &hashes, &reads)?;
        let mut records = vec![None; keys.len()];
        let indexes = shards.into_iter().flat_map(|(_, indexes)| indexes);
        for (index, text) in indexes.zip(found.into_iter().flatten()) {
            records[index] = text.as_deref().map(unpack).transpose()?;
        }
        Ok(records)
    }

    fn scan(&mut self, lease: Lease, table: &str, from: Option<&str>, _: bool) -> Result<Page> {
        let start: usize = from.map_or(Ok(0), str::parse).map_err(Error::permanent)?;
        // The shards are about the same size, so one tells how many make a page.
        let (size,): (usize,) = self.ask(pipe().cmd("HLEN").arg(self.shard(table, start)))?;
        let end = SHARDS.min(start + 1 + PAGE_RECORDS / (size + 1));
        let mut reads = pipe();
        let hashes = Vec::from_iter((start..end).map(|shard| self.shard(table, shard)));
        let hashes = Vec::from_iter(hashes.iter().map(String::as_str));
        hashes.iter().for_each(|hash| _ = reads.cmd("HGETALL").arg(hash));
        let found: Vec<Vec<(Vec<u8>, String)>> = self.read(lease, &hashes, &reads)?;
        let records = found.into_iter().flatten().filter(|(key, _)| key != WRITES);
        let records = records.map(|(key, text)| {
            Ok((String::from_utf8(key).map_err(|_| damaged())?, unpack(&text)?))
        });
        let next = (end < SHARDS).then(|| end.to_string());
        Ok(Page { records: records.collect::<Result<_>>()?, next })
    }

    fn write(&mut self, lease: Lease, changes: &[Changes], head: Option<&str>) -> Result<Lease> {
        let (mut commit, uncounted) = (pipe(), self.uncounted()?);
        if uncounted.is_some() {
            commit.cmd("HSET").arg((&self.head, "counted", 1));
        }
        let mut written = uncounted.unwrap_or_default();
        for Changes { table, records } in changes {
            for (name, indexes) in self.shards(table, records.iter().map(|(key, _)| key)) {
                let (mut set, mut delete) = (None, None);
                let start = |verb| cmd(verb).arg(&name).take();
                for (key, record) in indexes.into_iter().map(|index| &records[index]) {
                    match record {
                        Some(new) => set.get_or_insert_with(|| start("HSET")).arg((key, pack(new))),
                        None => delete.get_or_insert_with(|| start("HDEL")).arg(key),
                    };
                }
                for command in set.into_iter().chain(delete) {
                    commit.add_command(command);
                }
                written.insert(name);
            }
        }
        let counted = Vec::from_iter((commit.len()..).step_by(2).zip(&written));
        for name in &written {
            commit.cmd("HINCRBY").arg((name, WRITES, 1)).cmd("HINCRBY").arg((&self.head, name, 1));
        }
        if let Some(head) = head {
            commit.cmd("HSET").arg(&self.head).arg(("head", head));
        }
        commit.cmd("HINCRBY").arg(&self.head).arg(("sequence", 1));

        let mut begin = pipe();
        begin.cmd("WATCH").arg(&self.head).add_command(self.read_lease()).cmd("MULTI");
        let (_, stored, _): (Value, _, Value) = self.ask(&begin)?;
        let before = verify(lease, stored)?;
        let Some(answers) = self.commit::<Vec<i64>>(&mut commit)? else {
            self.resume(lease)?;
            return Err(Error::unavailable("an earlier attempt at this commit arrived late"));
        };
        if let Some((_, hash)) =
            counted.iter().find(|(at, _)| answers.get(*at) != answers.get(at + 1))
        {
            return Err(self.evicted(hash));
        }
        Ok(Lease { sequence: before.sequence + 1, ..before })
    }
}

fn parse<T: FromRedisValue>(answer: Value) -> Result<T> {
    from_redis_value(answer).map_err(|_| damaged())
}

fn verify(lease: Lease, (owner, sequence): (Option<i64>, Option<i64>)) -> Result<Lease> {
    lease.verify(owner.zip(sequence).map(|(owner, sequence)| Lease { owner, sequence }))
}

/// The answers to `commands`, refusals among them. `Pipeline::query` goes on after a timeout, and
/// so would wait for a silent server once per command.
fn exchange(connection: &mut Connection, commands: &Pipeline) -> Result<Vec<Value>> {
    connection.send_packed_command(&commands.get_packed_pipeline()).map_err(explain)?;
    (0..commands.len()).map(|_| connection.recv_response().map_err(explain)).collect()
}
