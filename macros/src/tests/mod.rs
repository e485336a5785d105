//! Runs the phases on source text.
