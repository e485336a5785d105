//! Who may see the dashboard.

use std::net::IpAddr;

use axum::http::{HeaderMap, StatusCode, header, uri::Authority};
use base64::{Engine, prelude::BASE64_STANDARD};
use stormglass_core::{Error, Result};
use subtle::ConstantTimeEq;

const TOKEN: &str = "STORMGLASS_DASHBOARD_TOKEN";
const SHORTEST_TOKEN: usize = 16;

pub(super) struct Guard {
    on_loopback: bool,
    token: Option<Vec<u8>>,
}

impl Guard {
    pub fn new(address: &str, on_loopback: bool) -> Result<Self> {
        let token = std::env::var_os(TOKEN)
            .map(|token| token.into_encoded_bytes())
            .filter(|t| !t.is_empty());
        if !on_loopback && token.as_ref().is_none_or(|token| token.len() < SHORTEST_TOKEN) {
            return Err(Error::permanent(format_args!(
                "the dashboard shows the job's data, and {address} is not on loopback; set {TOKEN} \
                 to {SHORTEST_TOKEN} or more characters, or use 127.0.0.1"
            )));
        }
        Ok(Self { on_loopback, token })
    }

    pub fn refusal(
        &self,
        headers: &HeaderMap,
        is_open: bool,
    ) -> Option<(StatusCode, &'static str)> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        // Another site's page can reach loopback under a name of its own.
        if self.on_loopback && !text(header::HOST).is_some_and(is_loopback) {
            return Some((StatusCode::FORBIDDEN, "ask for localhost or a loopback address\n"));
        }
        let token = self.token.as_ref().filter(|_| !is_open)?;
        let given = text(header::AUTHORIZATION).and_then(credential).unwrap_or_default();
        let advice = "give the token as a bearer token, or as the password of any user\n";
        (!bool::from(given.ct_eq(token))).then_some((StatusCode::UNAUTHORIZED, advice))
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    })
}

/// A bearer token, or the password that a browser has asked for.
fn credential(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, value) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.into());
    }
    let pair =
        BASE64_STANDARD.decode(value).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    Some(pair.splitn(2, |&byte| byte == b':').nth(1)?.into())
}
