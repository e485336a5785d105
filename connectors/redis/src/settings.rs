//! The server's settings that the guarantee rests on, and its limits. It answers a request over a
//! limit by closing the connection, which would pass for an outage, so none is sent.

use std::collections::HashMap;

use redis::{Arg, Cmd, Connection, InfoDict, Pipeline, Value, from_redis_value, pipe};
use stormglass_core::{Error, Result, store::Risk};

use super::exchange;

/// Each with its default, which is assumed where it is hidden.
const STRING_LIMIT: (&str, usize) = ("proto-max-bulk-len", 512 << 20);
const TRANSACTION_LIMIT: (&str, usize) = ("client-query-buffer-limit", 1 << 30);
/// The most that the protocol adds to a string, or to a command.
const FRAMING_BYTES: usize = 16;

/// Each setting, its safe value, and the risk of another.
const NEEDED: [(&str, &str, &str); 4] = [
    ("appendonly", "yes", "a restart of the server loses commits"),
    ("appendfsync", "always", "a crash of the server can lose commits"),
    ("no-appendfsync-on-rewrite", "no", "a crash during a rewrite can lose commits"),
    ("maxmemory-policy", "noeviction", "it may drop state"),
];

/// Those that the server shows.
pub(super) struct Settings(HashMap<String, String>);

impl Settings {
    pub(super) fn read(connection: &mut Connection) -> Result<Self> {
        let mut questions = pipe();
        let needed = NEEDED.iter().map(|&(name, ..)| name);
        for name in needed.chain([STRING_LIMIT.0, TRANSACTION_LIMIT.0]) {
            questions.cmd("CONFIG").arg(("GET", name));
        }
        let mut answers = exchange(connection, questions.cmd("INFO"))?;

        // Hosted servers often forbid `CONFIG`, so `INFO` answers what it can.
        let info = from_redis_value::<InfoDict>(answers.pop().unwrap_or(Value::Nil)).ok();
        let info = |field| info.as_ref()?.get::<String>(field);
        let append_only = info("aof_enabled").map(|on| if on == "1" { "yes" } else { "no" }.into());
        let from_info =
            [("appendonly", append_only), ("maxmemory-policy", info("maxmemory_policy"))];
        let from_info =
            from_info.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
        let from_config = answers.into_iter().filter_map(|answer| from_redis_value(answer).ok());
        Ok(Self(from_info.chain(from_config).collect()))
    }

    pub(super) fn risks(&self) -> Vec<Risk> {
        let risk = |(setting, wanted, risk): (&str, &str, &str)| {
            let message = match self.0.get(setting) {
                // The `volatile` policies evict only keys that expire, and ours never do.
                Some(found) if found == wanted || found.starts_with("volatile-") => return None,
                Some(found) => {
                    format!("Redis has `{setting} {found}`, so {risk}: set it to `{wanted}`")
                }
                None => format!(
                    "Redis hides `{setting}`, and unless it is `{wanted}`, {risk}: allow `CONFIG GET`"
                ),
            };
            Some(Risk { name: setting.into(), message })
        };
        NEEDED.into_iter().filter_map(risk).collect()
    }

    pub(super) fn may_evict(&self) -> bool {
        self.risks().iter().any(|risk| risk.name == "maxmemory-policy")
    }

    pub(super) fn admit(&self, commands: &Pipeline) -> Result<()> {
        let longest = commands.cmd_iter().flat_map(lengths).max();
        self.check("a key or record", longest.unwrap_or(0), STRING_LIMIT)
    }

    /// Newer servers count all that a `MULTI` has queued as one request.
    pub(super) fn admit_transaction(&self, commands: &Pipeline) -> Result<()> {
        let lengths = commands.cmd_iter().flat_map(|command| lengths(command).chain([0]));
        self.check(
            "a commit",
            lengths.map(|length| length + FRAMING_BYTES).sum(),
            TRANSACTION_LIMIT,
        )
    }

    fn check(&self, what: &str, bytes: usize, (setting, default): (&str, usize)) -> Result<()> {
        let limit = self.0.get(setting).and_then(|value| value.parse().ok()).unwrap_or(default);
        if bytes > limit {
            return Err(Error::permanent(format_args!(
                "{what} takes {bytes} bytes, and the server's `{setting}` allows {limit}"
            )));
        }
        Ok(())
    }
}

fn lengths(command: &Cmd) -> impl Iterator<Item = usize> {
    command.args_iter().map(|word| if let Arg::Simple(bytes) = word { bytes.len() } else { 0 })
}
