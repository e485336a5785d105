//! The dashboard: a read-only web server on a thread of its own. It reads the meters and the store,
//! and holds no lock while it waits for a client, so no client can slow the job.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod guard;
mod overview;
mod prometheus;
mod routes;
mod watch;

use std::{
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use stormglass_core::{
    Error, Result,
    metrics::{Monitor, Outline},
};
use tokio::sync::{Semaphore, oneshot};

use self::{guard::Guard, watch::Watch};

const MAX_CONNECTIONS: usize = 128;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

/// A running dashboard. Dropping it closes the port.
#[derive(Debug)]
pub struct Dashboard {
    address: SocketAddr,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

struct Site {
    outline: Outline,
    monitor: Monitor,
    /// One lookup at a time, so that a commit waits for one at most.
    lookups: Arc<Semaphore>,
    guard: Guard,
    watch: Mutex<Watch>,
}

impl Site {
    fn watch(&self) -> std::sync::MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Dashboard {
    /// Serves the run on `address`. A job that has work and makes no progress for `stall_limit` is
    /// unhealthy.
    ///
    /// # Errors
    ///
    /// If it cannot listen there, or the address is off loopback and no token is set.
    pub fn start(address: &str, stall_limit: Duration, monitor: Monitor) -> Result<Self> {
        let refuse = |error: std::io::Error| {
            let message = format!("cannot serve the dashboard on {address}: {error}");
            if error.kind() == std::io::ErrorKind::InvalidInput {
                Error::usage(message)
            } else {
                Error::permanent(message)
            }
        };
        let addresses: Vec<_> = address.to_socket_addrs().map_err(refuse)?.collect();
        let guard =
            Guard::new(address, addresses.iter().all(|address| address.ip().is_loopback()))?;
        let listener = TcpListener::bind(&addresses[..]).map_err(refuse)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let outline = monitor.outline();
        let watch = Mutex::new(Watch::new(&outline, stall_limit, monitor.metrics()));
        let site = Site { outline, monitor, lookups: Arc::new(Semaphore::new(1)), guard, watch };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ((stop, stopped), served) = (oneshot::channel(), Arc::new(site));
        let thread = thread::Builder::new().name("stormglass-web".into()).spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = stopped => {}
                    () = sample(&served) => {}
                    Err(error) = serve(listener, &served) => tracing::error!("the dashboard has stopped: {error}"),
                }
            });
            runtime.shutdown_background();
        })?;
        tracing::info!("the dashboard is at http://{address}/");
        Ok(Self { address, server: Some((stop, thread)) })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.server.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}

async fn sample(site: &Site) {
    loop {
        tokio::time::sleep(SAMPLE_INTERVAL).await;
        site.watch().sample(Instant::now(), site.monitor.metrics());
    }
}

async fn serve(listener: TcpListener, site: &Arc<Site>) -> Result<()> {
    let (listener, router) =
        (tokio::net::TcpListener::from_std(listener)?, routes::router(site.clone()));
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let place = places.clone().acquire_owned().await?;
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(SAMPLE_INTERVAL).await;
            continue;
        };
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        http.max_buf_size(MAX_REQUEST_BYTES).keep_alive(false);
        let connection =
            http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            drop(tokio::time::timeout(CONNECTION_TIMEOUT, connection).await);
            drop(place);
        });
    }
}
