//! The dashboard: a read-only web server on a thread of its own. It reads the meters and the store,
//! and holds no lock while it waits for a client, so no client can slow the job.

mod guard;
mod overview;
mod prometheus;
mod routes;
mod watch;

use std::{
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    sync::{Arc, Mutex, OnceLock},
    thread::{self, JoinHandle},
    time::Duration,
};

use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::sync::{Semaphore, oneshot};

use self::{guard::Guard, overview::Outline, watch::Watch};
use crate::{
    Error, Result,
    engine::{job::Job, layout::Layout, ledger::SharedLedger, status::Status},
    metrics::Metrics,
};

const MAX_CONNECTIONS: usize = 128;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

/// Dropping it closes the port.
pub(crate) struct Dashboard {
    pub address: SocketAddr,
    site: Arc<Site>,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

struct Site {
    outline: Outline,
    layout: Arc<Layout>,
    process: usize,
    status: Arc<Status>,
    /// In a cluster, only process 0 gets one.
    ledger: OnceLock<SharedLedger>,
    /// One lookup at a time, so that a commit waits for one at most.
    lookups: Arc<Semaphore>,
    guard: Guard,
    watch: Mutex<Watch>,
}

impl Site {
    /// The figures of this process alone, so that the sum over a cluster is right.
    fn own_metrics(&self) -> Metrics {
        self.status.metrics_of(|task| self.layout.host_of(task) == self.process)
    }

    fn watch(&self) -> std::sync::MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Dashboard {
    /// A job that has work and makes no progress for `stall_limit` is unhealthy.
    pub fn start(
        address: &str,
        stall_limit: Duration,
        job: &Job,
        process: usize,
        status: &Arc<Status>,
    ) -> Result<Self> {
        let refuse = |error: std::io::Error| {
            Error::permanent(format_args!("cannot serve the dashboard on {address}: {error}"))
        };
        let addresses: Vec<_> = address.to_socket_addrs().map_err(refuse)?.collect();
        let guard =
            Guard::new(address, addresses.iter().all(|address| address.ip().is_loopback()))?;
        let listener = TcpListener::bind(&addresses[..]).map_err(refuse)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let site = Arc::new(Site {
            outline: Outline::of(job, process),
            layout: job.layout.clone(),
            process,
            status: status.clone(),
            ledger: OnceLock::new(),
            lookups: Arc::new(Semaphore::new(1)),
            guard,
            watch: Mutex::new(Watch::new(job, process, stall_limit, status)),
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ((stop, stopped), served) = (oneshot::channel(), site.clone());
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
        Ok(Self { address, site, server: Some((stop, thread)) })
    }

    pub fn look_up_in(&self, ledger: &SharedLedger) {
        self.site.ledger.get_or_init(|| ledger.clone());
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
        site.watch().sample(site.status.elapsed(), site.status.metrics());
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
