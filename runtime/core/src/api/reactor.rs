//! The tokio runtime of async bolts and async queries. It is Stormglass's own, so it works the same
//! inside and outside a program's runtime.
#![cfg(feature = "async")]

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

use crate::{Error, Result};

/// The one runtime of the process.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(|| {
        Ok(Builder::new_multi_thread().thread_name("stormglass-async").enable_all().build()?)
    });
    RUNTIME.as_ref().map_err(Error::clone)
}

/// Runs a call that blocks, without blocking the caller's executor.
pub async fn unblock<T: Send + 'static>(
    call: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    runtime()?.spawn_blocking(call).await?
}
