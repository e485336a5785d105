//! A spout and a sink on Parquet files.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod reading;
mod sink;
mod spout;
mod writing;

pub use sink::ParquetSink;
pub use spout::Parquet;
