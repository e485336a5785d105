//! A blocking PostgreSQL connection on which every statement has a time limit. The `postgres` crate
//! wraps the same client, but would wait for a silent server for ever.

use std::{error::Error as _, fs, io, net::IpAddr, thread};

use futures_util::SinkExt;
use native_tls::{Certificate, TlsConnector};
use percent_encoding::percent_decode_str;
use postgres_native_tls::MakeTlsConnector;
use stormglass_core::{Error, Result};
use stormglass_kit::server::{
    ADDRESS_TIMEOUT, CONNECT_TIMEOUT, IO_TIMEOUT, no_answer, password_from_environment,
};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{
    Config, Row,
    config::{Host, SslMode},
    error::{DbError, SqlState},
    types::{ToSql, Type},
};

pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(crate) struct Address {
    config: Config,
    tls: MakeTlsConnector,
}

impl Address {
    /// `sslmode` and `sslrootcert` mean what they mean to `psql`. The client knows only some.
    /// Off loopback, the default is `verify-full`.
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut roots, mut others) = (None, None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", path)) => {
                    roots = Some(percent_decode_str(path).decode_utf8()?)
                }
                Some(("application_name", _)) => {
                    return Err(Error::new(
                        "`application_name` cannot be set: a run finds its predecessor by it",
                    ));
                }
                _ => others.push(parameter),
            }
        }
        let mut config: Config = match format!("{base}?{}", others.join("&")).parse() {
            Ok(config) => config,
            // The cause could quote a piece of the password.
            Err(_) if query.contains("password=") => {
                return Err(Error::new("the URL is malformed"));
            }
            Err(error) => return Err(error.into()),
        };
        if config.get_password().is_none_or(<[u8]>::is_empty)
            && let Some(password) = password_from_environment(Some("PGPASSWORD"))
        {
            config.password(password);
        }
        let is_system = roots.as_deref() == Some("system");
        let mode =
            mode.unwrap_or(if is_system || !is_local(&config) { "verify-full" } else { "prefer" });
        if is_system && mode != "verify-full" {
            return Err(Error::new(
                "`sslrootcert=system` needs `sslmode=verify-full`, or any public certificate would do",
            ));
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(ADDRESS_TIMEOUT);
        }
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                return Err(Error::new(
                    "`sslmode` must be disable, prefer, require, verify-ca or verify-full",
                ));
            }
        });
        let mut tls = TlsConnector::builder();
        tls.danger_accept_invalid_certs(roots.is_none() && !mode.starts_with("verify"));
        tls.danger_accept_invalid_hostnames(mode != "verify-full");
        if let Some(path) = roots.filter(|_| !is_system) {
            let pem =
                fs::read(&*path).map_err(|error| Error::from(error).context("sslrootcert"))?;
            tls.disable_built_in_roots(true);
            for certificate in Certificate::stack_from_pem(&pem)? {
                tls.add_root_certificate(certificate);
            }
        }
        Ok(Self { config, tls: MakeTlsConnector::new(tls.build()?) })
    }

    pub(super) fn hosts(&self) -> u32 {
        self.config.get_hosts().len().clamp(1, 64) as u32
    }
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

pub(super) struct Client {
    client: tokio_postgres::Client,
    driver: Driver,
    is_frozen: bool,
}

impl Client {
    pub(super) fn connect(address: &Address, application_name: &str) -> Result<Self> {
        let mut config = address.config.clone();
        config.application_name(application_name);
        let driver = Driver(Some(Builder::new_current_thread().enable_all().build()?));
        let connect = async {
            let (client, connection) = config.connect(address.tls.clone()).await?;
            let encoding = connection.parameter("server_encoding").map(str::to_owned);
            tokio::spawn(connection);
            Ok((client, encoding))
        };
        let (client, encoding) = driver.run(CONNECT_TIMEOUT * address.hosts(), connect)?;
        // `SQL_ASCII` keeps any bytes. The others would refuse some key in the middle of a run.
        if let Some(name) = encoding.filter(|name| !["UTF8", "SQL_ASCII"].contains(&&**name)) {
            return Err(Error::permanent(format_args!(
                "the database's encoding is {name}, which cannot hold every key: use one in UTF8"
            )));
        }
        Ok(Self { client, driver, is_frozen: false })
    }

    /// From now on, it only reads, and sees this moment.
    pub(super) fn freeze(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_frozen, true) {
            return Ok(());
        }
        self.batch("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT; SAVEPOINT frozen")
    }

    /// Sends several statements at once, without parameters.
    pub(super) fn batch(&self, statements: &str) -> Result<()> {
        self.driver.run(IO_TIMEOUT, self.client.batch_execute(statements))
    }

    /// One round trip. A table that does not exist has no rows.
    pub(super) fn select(&self, query: &str, parameters: &[Parameter]) -> Result<Vec<Row>> {
        self.driver.run(IO_TIMEOUT, async {
            match self.client.query_typed(query, parameters).await {
                Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {
                    if self.is_frozen {
                        self.client.batch_execute("ROLLBACK TO frozen").await?;
                    }
                    Ok(Vec::new())
                }
                rows => rows,
            }
        })
    }

    /// One round trip.
    pub(super) fn modify(&self, statement: &str, parameters: &[Parameter]) -> Result<Vec<Row>> {
        self.driver.run(IO_TIMEOUT, self.client.query_typed(statement, parameters))
    }

    /// Runs a `COPY .. FROM STDIN` on these rows.
    pub(super) fn copy(&self, statement: &str, rows: &str) -> Result<()> {
        self.driver.run(IO_TIMEOUT, async {
            let mut copy = std::pin::pin!(self.client.copy_in(statement).await?);
            copy.send(io::Cursor::new(rows.as_bytes().to_vec())).await?;
            copy.finish().await.map(drop)
        })
    }
}

/// Tokio refuses to block, or to drop a runtime, on a thread of the caller's own runtime, so this
/// does neither on the calling thread. It is `None` only while it is dropped.
struct Driver(Option<Runtime>);

impl Driver {
    fn run<T: Send>(
        &self,
        limit: std::time::Duration,
        work: impl Future<Output = Result<T, tokio_postgres::Error>> + Send,
    ) -> Result<T> {
        let limited = async { tokio::time::timeout(limit, work).await };
        let run = || self.0.as_ref().and_then(|runtime| runtime.block_on(limited).ok());
        let answer = thread::scope(|scope| scope.spawn(run).join());
        let answer = answer.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        answer.ok_or_else(|| no_answer(limit))?.map_err(explain)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

fn explain(error: tokio_postgres::Error) -> Error {
    let is_outage = match error.as_db_error().map(DbError::code) {
        Some(&SqlState::DISK_FULL) => false,
        // A standby, during a failover; a lock or a transaction that timed out.
        Some(code) if matches!(code.code(), "25006" | "55P03" | "25P03" | "25P04") => true,
        // The classes of connections, rollbacks, resources and operator intervention.
        Some(code) => ["08", "40", "53", "57"].iter().any(|class| code.code().starts_with(class)),
        None => {
            let is_network = |cause: &(dyn std::error::Error + 'static)| {
                cause.is::<io::Error>() || cause.is::<native_tls::Error>()
            };
            error.is_closed() || error.source().is_some_and(is_network)
        }
    };
    let message = error.as_db_error().map(|error| error.message().to_owned());
    let message = message.unwrap_or_else(|| Error::from(error).to_string());
    if is_outage { Error::unavailable(message) } else { Error::permanent(message) }
}
