//! The two questions that are put to a registry with Confluent's API.

use std::collections::HashMap;

use apache_avro::{
    Schema,
    schema::{Name, ResolvedSchema},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use stormglass_core::{Error, Result};
use stormglass_kit::server::{
    CONNECT_TIMEOUT, IO_TIMEOUT, name_of, once_reached, password_from_environment,
};
use ureq::{
    Agent,
    http::Uri,
    tls::{RootCerts, TlsConfig, TlsProvider},
};

const EXAMPLE: &str = "http://localhost:8081";
/// The schemas that one refers to, directly or not.
const MAX_REFERENCES: usize = 256;
const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// The API's codes for an unknown subject, version and schema. Any other 404 is a wrong URL.
const UNKNOWN: [u32; 3] = [40401, 40402, 40403];

pub(crate) struct Registry {
    url: String,
    authorization: Option<String>,
    /// The URL without its password.
    name: String,
    agent: Agent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    id: Option<u32>,
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, PartialEq, Deserialize)]
struct Reference {
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

/// A schema with all that it refers to.
pub(crate) struct Registered {
    pub root: Schema,
    others: Vec<Schema>,
    named: HashMap<Name, Schema>,
}

impl Registered {
    fn parse(root: &Entry, others: &[String]) -> Result<Self> {
        if let Some(other) = root.schema_type.as_ref().filter(|kind| *kind != "AVRO") {
            return Err(Error::new(format_args!("it is {other}, not Avro")));
        }
        let (root, others) = Schema::parse_str_with_list(&root.schema, others)?;
        let mut schema = Self { root, others, named: HashMap::new() };
        let resolved = ResolvedSchema::new_with_schemata(schema.all())?;
        schema.named = resolved
            .get_names()
            .iter()
            .map(|(name, it)| (Name::clone(name), Schema::clone(it)))
            .collect();
        Ok(schema)
    }

    /// Each after those that it refers to.
    pub fn all(&self) -> Vec<&Schema> {
        self.others.iter().chain([&self.root]).collect()
    }

    /// The schema itself, or what it names.
    pub fn resolve<'a>(&'a self, schema: &'a Schema) -> &'a Schema {
        if let Schema::Ref { name } = schema {
            self.named.get(name).unwrap_or(schema)
        } else {
            schema
        }
    }
}

impl Registry {
    pub fn new(url: &str) -> Result<Self> {
        let name = format!(
            "the schema registry at {}",
            name_of(url, EXAMPLE).map_err(|error| error.context("the schema registry"))?
        );
        if !url.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https"))) {
            return Err(Error::permanent(format_args!("{name}: give a URL such as {EXAMPLE}")));
        }
        let (scheme, rest) = url.trim_end_matches('/').split_once("://").unwrap_or_default();
        let (login, place) =
            rest.split_once('@').map_or((None, rest), |(login, place)| (Some(login), place));
        let authorization = login.map(|login| {
            let mut login = Vec::from_iter(percent_decode_str(login));
            if !login.contains(&b':') {
                login.extend(
                    format!(":{}", password_from_environment(None).unwrap_or_default()).bytes(),
                );
            }
            format!("Basic {}", BASE64_STANDARD.encode(login))
        });
        let tls = TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(RootCerts::PlatformVerifier)
            .build();
        let config = Agent::config_builder().tls_config(tls).http_status_as_error(false);
        let agent = config
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(IO_TIMEOUT))
            .build()
            .into();
        Ok(Self { url: format!("{scheme}://{place}"), authorization, name, agent })
    }

    /// The inner error says that it has no such schema, or none that can be read.
    pub fn by_id(&self, id: u32) -> Result<Result<Registered>> {
        let Some(entry) = self.get(&format!("schemas/ids/{id}"))? else {
            return Ok(Err(Error::new(format_args!("{} has no schema {id}", self.name))));
        };
        Ok(self
            .complete(&entry)?
            .map_err(|error| error.context(format_args!("schema {id} cannot be read"))))
    }

    pub fn latest(&self, subject: &str) -> Result<(u32, Registered)> {
        let Some(entry @ Entry { id: Some(id), .. }) = self.version(subject, "latest")? else {
            return Err(Error::permanent(format_args!(
                "{} has no subject `{subject}`: register the schema there first",
                self.name
            )));
        };
        let schema = self.complete(&entry)?;
        Ok((
            id,
            schema.map_err(|error| {
                Error::permanent(format_args!("the schema of `{subject}` cannot be read: {error}"))
            })?,
        ))
    }

    fn version(&self, subject: &str, version: &str) -> Result<Option<Entry>> {
        self.get(&format!(
            "subjects/{}/versions/{version}",
            utf8_percent_encode(subject, IN_A_PATH)
        ))
    }

    fn complete(&self, entry: &Entry) -> Result<Result<Registered>> {
        let mut others = Vec::new();
        self.gather(entry, &mut Vec::new(), &mut others)?;
        Ok(Registered::parse(entry, &others))
    }

    /// One that is missing or over the limit is left out, and the parser names it.
    fn gather(
        &self,
        entry: &Entry,
        seen: &mut Vec<Reference>,
        schemas: &mut Vec<String>,
    ) -> Result<()> {
        for reference in entry.references.iter().flatten() {
            if seen.len() < MAX_REFERENCES && !seen.contains(reference) {
                seen.push(reference.clone());
                if let Some(other) =
                    self.version(&reference.subject, &reference.version.to_string())?
                {
                    self.gather(&other, seen, schemas)?;
                    schemas.push(other.schema);
                }
            }
        }
        Ok(())
    }

    fn get(&self, path: &str) -> Result<Option<Entry>> {
        let ask = || {
            let mut answer = self
                .authorization
                .iter()
                .fold(self.agent.get(format!("{}/{path}", self.url)), |request, login| {
                    request.header("Authorization", login)
                })
                .call()
                .map_err(Error::unavailable)?;
            let (status, body) =
                (answer.status(), answer.body_mut().read_to_vec().map_err(Error::unavailable)?);
            match status.as_u16() {
                200 if let Ok(entry) = serde_json::from_slice(&body) => Ok(Some(entry)),
                404 if serde_json::from_slice(&body)
                    .is_ok_and(|it: Refusal| UNKNOWN.contains(&it.error_code)) =>
                {
                    Ok(None)
                }
                408 | 429 | 500.. => Err(Error::unavailable(format_args!("it answers {status}"))),
                401 | 403 => Err(Error::permanent(format_args!(
                    "it answers {status}: check the user and the password in its URL"
                ))),
                _ => Err(Error::permanent(format_args!(
                    "it answers {status} to /{path}, and not as a registry does: check the URL's path"
                ))),
            }
        };
        once_reached(&self.name, ask())
            .map_err(|error| error.context(format_args!("cannot ask {}", self.name)))
    }
}
