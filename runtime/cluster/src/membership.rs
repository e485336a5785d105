//! What a process knows of its cluster.

use std::time::Duration;

/// What every process must have alike, each with its name. A cause comes before its effects.
pub type Fingerprint = Vec<(String, String)>;

/// This process's place in a cluster.
pub struct Membership {
    pub hosts: Vec<String>,
    pub process: usize,
    pub secret: Vec<u8>,
    pub fingerprint: Fingerprint,
    /// How long a process may be silent.
    pub silence: Duration,
    /// How long to wait for the others to start.
    pub join_timeout: Duration,
}

impl Membership {
    pub fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.hosts[process])
    }
}
