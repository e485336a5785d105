//! Programs as users wrote them for a release. They must keep working, so add to them but never
//! edit one to suit a change.
#![cfg(unix)]

mod meters;
mod payments;
mod sales;
