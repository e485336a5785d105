//! The first words on a connection. A Noise handshake proves that both sides have the secret, and gives
//! them fresh keys. Only then do they compare fingerprints.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use snow::{Builder, StatelessTransportState};
use stormglass_core::Error;

use super::{
    channel::Channel,
    membership::{Fingerprint, Membership},
};

const MAGIC: [u8; 8] = *b"stormgl2";
const PROTOCOL: &str = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";
const TIMEOUT: Duration = Duration::from_secs(5);
/// The most that a stranger can make us read, and then the most for a fingerprint.
const GREETING_BYTES: u32 = 1 << 10;
const FINGERPRINT_BYTES: u32 = 64 << 20;

pub enum Greeted {
    Peer(usize),
    /// It has the secret, but another job.
    Mismatch(usize, Error),
    WrongSecret,
}

fn failed(error: snow::Error) -> io::Error {
    io::Error::other(error.to_string())
}

/// Gives `None` if the secrets differ. A stranger who dials gets nothing to guess the secret from.
fn agree(
    socket: &mut TcpStream,
    secret: &[u8],
    dials: bool,
) -> io::Result<Option<StatelessTransportState>> {
    let key: [u8; 32] = Sha256::digest(secret).into();
    let builder = Builder::new(PROTOCOL.parse().map_err(failed)?).psk(0, &key).map_err(failed)?;
    let mut noise = if dials { builder.build_initiator() } else { builder.build_responder() }
        .map_err(failed)?;
    let mut buffer = [0; GREETING_BYTES as usize];
    while !noise.is_handshake_finished() {
        if noise.is_my_turn() {
            let length = noise.write_message(&[], &mut buffer).map_err(failed)?;
            send(socket, &&buffer[..length])?;
        } else if noise
            .read_message(&receive::<Vec<u8>>(socket, GREETING_BYTES)?, &mut buffer)
            .is_err()
        {
            return if dials { Ok(None) } else { send(socket, &[0; 0]).map(|()| None) };
        }
    }
    noise.into_stateless_transport_mode().map(Some).map_err(failed)
}

/// Greets the process `dialled`, or whoever has dialled this one.
pub fn greet(
    mut socket: TcpStream,
    us: &Membership,
    dialled: Option<usize>,
) -> io::Result<(Greeted, Channel)> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    socket.set_write_timeout(Some(TIMEOUT))?;
    let dials = dialled.is_some();
    let Some(noise) = agree(&mut socket, &us.secret, dials)? else {
        return Ok((Greeted::WrongSecret, Channel::new(socket, None)));
    };
    let mut channel = Channel::new(socket, (!us.secret.is_empty()).then_some(noise));
    let (peer, fingerprint) =
        exchange(&mut channel, dials, &(us.process, us.fingerprint.clone()), FINGERPRINT_BYTES)?;
    channel.socket.set_write_timeout(None)?;
    let fits =
        dialled.map_or((us.process + 1..us.hosts.len()).contains(&peer), |dialled| dialled == peer);
    let misplaced =
        (!fits).then(|| "its number does not fit its address; give each its own --process".into());
    let greeted = match difference(&us.fingerprint, &fingerprint).or(misplaced) {
        Some(difference) => Greeted::Mismatch(
            dialled.unwrap_or(peer),
            Error::permanent(format_args!(
                "process {peer} does not run the same job: {difference}"
            )),
        ),
        None => Greeted::Peer(peer),
    };
    Ok((greeted, channel))
}

/// The first line that differs.
fn difference(ours: &Fingerprint, theirs: &Fingerprint) -> Option<String> {
    let value = |all: &Fingerprint, name: &str| {
        all.iter()
            .find(|(other, _)| other == name)
            .map(|(_, value)| value.clone())
            .unwrap_or_default()
    };
    let (name, _) =
        ours.iter().chain(theirs).find(|(name, _)| value(ours, name) != value(theirs, name))?;
    let (here, there) = (&value(ours, name), &value(theirs, name));
    let same = here.lines().zip(there.lines()).take_while(|(here, there)| here == there).count();
    let [here, there] =
        [here, there].map(|text| text.lines().nth(same).map_or("nothing", str::trim));
    Some(format!("{name} is `{there}` there, but `{here}` here"))
}

/// The side that dialled speaks first.
fn exchange<T: Serialize + DeserializeOwned>(
    stream: &mut Channel,
    dials: bool,
    ours: &T,
    limit: u32,
) -> io::Result<T> {
    if dials {
        send(stream, ours)?;
        return receive(stream, limit);
    }
    let theirs = receive(stream, limit)?;
    send(stream, ours).map(|()| theirs)
}

fn send(stream: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(value)?;
    stream.write_all(&[&MAGIC[..], &(json.len() as u32).to_le_bytes(), &json].concat())
}

fn receive<T: DeserializeOwned>(stream: &mut impl Read, limit: u32) -> io::Result<T> {
    let (mut magic, mut length) = ([0; 8], [0; 4]);
    stream.read_exact(&mut magic)?;
    stream.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if magic != MAGIC || length > limit {
        return Err(io::Error::other(
            "what answers there is no Stormglass process of this version",
        ));
    }
    let mut json = vec![0; length as usize];
    stream.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
