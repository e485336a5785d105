//! Programs as users wrote them for a release. One changes only by an upgrade step of the changelog.
#![cfg(unix)]

mod meters;
mod names;
mod payments;
mod sales;
