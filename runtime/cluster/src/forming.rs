//! One connection to each other process, whichever starts first. A process dials those with a lower
//! number. Timely can do this too, but takes any stray connection for a peer.

use std::{
    collections::BTreeMap,
    io,
    net::{TcpListener, TcpStream, ToSocketAddrs},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::Sender;

use super::{
    channel::Channel,
    handshake::{Greeted, greet},
    membership::Membership,
};
use stormglass_core::internal::status::Warnings;
use stormglass_core::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_REDIAL: Duration = Duration::from_millis(500);
/// Strangers that are being greeted at one time. More are dropped, and a peer dials again.
const GREETINGS: usize = 64;
/// After a mismatch, how long the other processes get to hear of it too.
const FAREWELL: Duration = Duration::from_secs(2);
/// When to say who is still missing.
const REMINDER: Duration = Duration::from_secs(5);

enum News {
    /// It only finds out whether the cluster is still forming.
    Dialled,
    Greeted(Greeted, Option<usize>, Channel),
    Unreachable(usize, io::Error),
}

/// By process, with `None` for this one.
pub fn connect(us: &Arc<Membership>) -> Result<Vec<Option<Channel>>> {
    let address = &us.hosts[us.process];
    let listener = TcpListener::bind(address);
    let listener = listener
        .map_err(|error| Error::permanent(format_args!("cannot listen on {address}: {error}")))?;
    let (report, news) = crossbeam_channel::unbounded();
    for peer in 0..us.process {
        let (us, report) = (us.clone(), report.clone());
        thread::Builder::new().spawn(move || dial(&us, peer, &report))?;
    }
    let listening = us.clone();
    thread::Builder::new().spawn(move || listen(&listening, &listener, &report))?;

    let started = Instant::now();
    let (mut deadline, mut reminder) = (started + us.join_timeout, Some(started + REMINDER));
    let (mut peers, mut troubles) = (BTreeMap::new(), BTreeMap::new());
    let (mut refusal, mut warnings) = (None, Warnings::default());
    loop {
        let missing =
            (0..us.hosts.len()).filter(|peer| *peer != us.process && !peers.contains_key(peer));
        let missing =
            missing.map(|peer| us.name(peer) + troubles.get(&peer).map_or("", String::as_str));
        let missing = missing.collect::<Vec<_>>().join(" and ");
        if missing.is_empty() || Instant::now() >= deadline {
            return match refusal {
                Some(refusal) => Err(refusal),
                None if missing.is_empty() => {
                    Ok((0..us.hosts.len()).map(|p| peers.remove(&p)).collect())
                }
                None => Err(Error::peer_lost(format_args!(
                    "no word from {missing} within {}",
                    humantime::format_duration(us.join_timeout)
                ))),
            };
        }
        if reminder.take_if(|reminder| Instant::now() >= *reminder).is_some() {
            tracing::warn!("waiting for {missing}");
        }
        match news.recv_deadline(reminder.unwrap_or(deadline).min(deadline)) {
            Ok(News::Greeted(Greeted::Peer(peer), _, stream)) => drop(peers.insert(peer, stream)),
            Ok(News::Greeted(Greeted::Mismatch(peer, error), _, stream)) => {
                peers.insert(peer, stream);
                refusal.get_or_insert(error);
                deadline = deadline.min(Instant::now() + FAREWELL);
            }
            Ok(News::Greeted(Greeted::WrongSecret, Some(peer), _)) => {
                let peer = us.name(peer);
                return Err(Error::permanent(format_args!(
                    "{peer} has another STORMGLASS_SECRET than this one"
                )));
            }
            Ok(News::Greeted(Greeted::WrongSecret, None, stream)) => {
                let from = stream
                    .socket
                    .peer_addr()
                    .map_or("a peer".into(), |address| address.ip().to_string());
                warnings.warn(
                    &format_args!("{from} lacks the STORMGLASS_SECRET"),
                    "it was turned away",
                );
            }
            Ok(News::Unreachable(peer, error)) => {
                drop(troubles.insert(peer, format!(", which gives \"{error}\",")))
            }
            Ok(News::Dialled) | Err(_) => {}
        }
    }
}

fn dial(us: &Membership, peer: usize, report: &Sender<News>) {
    let attempt = || {
        let mut connected = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in us.hosts[peer].to_socket_addrs()? {
            connected =
                connected.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        greet(connected?, us, Some(peer))
            .map(|(greeted, channel)| News::Greeted(greeted, Some(peer), channel))
    };
    let mut pause = Duration::from_millis(5);
    loop {
        let news = attempt().unwrap_or_else(|error| News::Unreachable(peer, error));
        let answered = matches!(news, News::Greeted(..));
        if report.send(news).is_err() || answered {
            return;
        }
        thread::sleep(pause);
        pause = LONGEST_REDIAL.min(pause * 2);
    }
}

/// It goes on after the cluster has formed, so that a health probe finds the port open. From then
/// on it greets nobody: a process that was restarted alone must wait for the others' restart.
fn listen(us: &Arc<Membership>, listener: &TcpListener, report: &Sender<News>) {
    let greetings = Arc::new(());
    for stream in listener.incoming() {
        let Ok(stream) = stream else {
            // Out of file descriptors, most likely.
            thread::sleep(LONGEST_REDIAL);
            continue;
        };
        if Arc::strong_count(&greetings) > GREETINGS || report.send(News::Dialled).is_err() {
            continue;
        }
        let (us, report, place) = (us.clone(), report.clone(), greetings.clone());
        drop(thread::Builder::new().spawn(move || {
            if let Ok((greeted, stream)) = greet(stream, &us, None) {
                drop(report.send(News::Greeted(greeted, None, stream)));
            }
            drop(place);
        }));
    }
}
