//! A store whose writes a test can see, and cut short.

use stormglass::{
    Result,
    store::{Changes, Page, Record, Store},
};

/// Calls the function before each write. If that fails, so does the write.
pub struct Watched<S, F>(pub S, pub F);

impl<S: Store, F: FnMut(&[Changes], Option<&str>) -> Result<()> + Send + 'static> Store
    for Watched<S, F>
{
    fn is_atomic(&self) -> bool {
        self.0.is_atomic()
    }

    fn claim(&mut self, topology: &str) -> Result<Option<String>> {
        self.0.claim(topology)
    }

    fn get(&mut self, table: &str, keys: &[String]) -> Result<Vec<Option<Record>>> {
        self.0.get(table, keys)
    }

    fn scan(&mut self, table: &str, cursor: Option<&str>, timers_only: bool) -> Result<Page> {
        self.0.scan(table, cursor, timers_only)
    }

    fn write(&mut self, changes: &[Changes], head: Option<&str>) -> Result<()> {
        (self.1)(changes, head).and_then(|()| self.0.write(changes, head))
    }

    fn timers(
        &mut self,
        table: &str,
        from: i64,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        self.0.timers(table, from, after, limit)
    }
}
