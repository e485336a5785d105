//! What compiles and what does not.

mod legal;
