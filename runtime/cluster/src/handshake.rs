//! The first words on a connection. Each side proves that it has the secret, without sending it,
//! and only then do they compare fingerprints.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    time::Duration,
};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::Sha256;

use super::membership::{Fingerprint, Membership};
use stormglass_core::Error;

const MAGIC: [u8; 8] = *b"stormgl1";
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

#[derive(Serialize, Deserialize)]
struct Hello {
    process: usize,
    nonce: [u8; 16],
}

/// Greets the process `dialled`, or whoever has dialled this one.
pub fn greet(
    stream: &mut TcpStream,
    us: &Membership,
    dialled: Option<usize>,
) -> io::Result<Greeted> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    let mut ours = Hello { process: us.process, nonce: [0; 16] };
    getrandom::fill(&mut ours.nonce).map_err(|error| io::Error::other(error.to_string()))?;
    let dials = dialled.is_some();
    let theirs: Hello = exchange(stream, dials, &ours, GREETING_BYTES)?;

    // The role keeps a proof from being sent back to its maker.
    let proof = |dials: bool, by: &Hello, to: &Hello| {
        let mac = Hmac::<Sha256>::new_from_slice(&us.secret).map_err(io::Error::other)?;
        let words =
            [&[u8::from(dials)][..], &(by.process as u64).to_le_bytes(), &by.nonce, &to.nonce];
        Ok::<_, io::Error>(mac.chain_update(words.concat()))
    };
    let our_proof = proof(dials, &ours, &theirs)?.finalize().into_bytes().to_vec();
    let is_proof = |bytes: &[u8]| {
        Ok::<_, io::Error>(proof(!dials, &theirs, &ours)?.verify_slice(bytes).is_ok())
    };
    // A stranger who dials gets no proof to guess the secret from.
    let proven = if dials {
        send(stream, &our_proof)?;
        is_proof(&receive::<Vec<u8>>(stream, GREETING_BYTES)?)?
    } else {
        let proven = is_proof(&receive::<Vec<u8>>(stream, GREETING_BYTES)?)?;
        send(stream, &if proven { our_proof } else { Vec::new() })?;
        proven
    };
    if !proven {
        return Ok(Greeted::WrongSecret);
    }

    let fingerprint: Fingerprint = exchange(stream, dials, &us.fingerprint, FINGERPRINT_BYTES)?;
    stream.set_write_timeout(None)?;
    let peer = theirs.process;
    let fits =
        dialled.map_or((us.process + 1..us.hosts.len()).contains(&peer), |dialled| dialled == peer);
    let misplaced =
        (!fits).then(|| "its number does not fit its address; give each its own --process".into());
    Ok(match difference(&us.fingerprint, &fingerprint).or(misplaced) {
        Some(difference) => Greeted::Mismatch(
            dialled.unwrap_or(peer),
            Error::permanent(format_args!(
                "process {peer} does not run the same job: {difference}"
            )),
        ),
        None => Greeted::Peer(peer),
    })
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
    stream: &mut TcpStream,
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

fn send(stream: &mut TcpStream, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(value)?;
    stream.write_all(&[&MAGIC[..], &(json.len() as u32).to_le_bytes(), &json].concat())
}

fn receive<T: DeserializeOwned>(stream: &mut TcpStream, limit: u32) -> io::Result<T> {
    let (mut magic, mut length) = ([0; 8], [0; 4]);
    stream.read_exact(&mut magic)?;
    stream.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if magic != MAGIC || length > limit {
        return Err(io::Error::other("what answers there is no Stormglass process"));
    }
    let mut json = vec![0; length as usize];
    stream.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
